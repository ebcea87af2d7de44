#include "walpost/postgres/scan_order.h"

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/regex.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/postgres/row_order.h"

namespace walpost {
namespace {

constexpr char kCommandTerm[] = "cmin::text::int8";

// The bytes are in the database's encoding, which only an escape can say in a UTF-8 statement.
std::string PositionLiteral(const std::string& escaped) {
  std::string bytes;
  if (!absl::CUnescape(escaped, &bytes)) return "NULL";
  std::string literal = "E'";
  for (const char byte : bytes) absl::StrAppendFormat(&literal, "\\x%02x", byte & 0xff);
  return literal + "'";
}

const ColumnFacts* FindColumnFacts(const TableFacts& facts, const auto& fits) {
  const auto found = absl::c_find_if(facts.columns, fits);
  return found == facts.columns.end() ? nullptr : &*found;
}

// None unless they identify every row, and are among those that are read.
std::vector<const ColumnFacts*> PagingKey(const TableFacts& facts, const CatalogTable& table,
                                          const ChosenRows& rows) {
  std::vector<const ColumnFacts*> key;
  for (const int number : facts.key) {
    const ColumnFacts* column =
        FindColumnFacts(facts, [&](const ColumnFacts& each) { return each.number == number; });
    if (column == nullptr || column->column.nullable ||
        (!table.column_list.empty() && !IsStreamed(*column, table)) ||
        (rows.is_custom && !absl::c_linear_search(rows.offered, column->column.name))) {
      return {};
    }
    key.push_back(column);
  }
  return key;
}

// ORDER BY goes by the type's operator class, but ">" by the search path. If that has no such
// operator for the type, the server may compare as text instead, and pass over rows.
absl::StatusOr<bool> ComparesAsItSorts(Connection& reader, const TypeInfo& declared) {
  constexpr uint32_t kVarcharOid = 1043;  // It has the operators of text.
  const TypeInfo* type = &declared;
  while (type->kind == TypeInfo::Kind::kDomain) type = type->base.get();
  if (type->kind == TypeInfo::Kind::kEnum) return type == &declared;
  if (type->kind == TypeInfo::Kind::kArray || type->oid == kVarcharOid ||
      type->kind == TypeInfo::Kind::kRange)
    return true;
  ASSIGN_OR_RETURN(const Rows found,
                   reader.Query("SELECT FROM pg_operator WHERE oprname = '>' AND oprleft = $1 AND "
                                "oprright = $1 AND pg_operator_is_visible(oid)",
                                {absl::StrCat(type->oid)}));
  return !found.empty();
}

// A label that has been renamed is no value of its type any more.
bool HasLabels(const std::vector<const ColumnFacts*>& columns,
               const std::vector<std::string>& values) {
  for (size_t i = 0; i < std::min(columns.size(), values.size()); ++i) {
    const TypeInfo& type = *columns[i]->column.type;
    const auto is_it = [&](const std::string& label) { return absl::CEscape(label) == values[i]; };
    if (type.kind == TypeInfo::Kind::kEnum && absl::c_none_of(type.labels, is_it)) return false;
  }
  return true;
}

// A sequence tells the order best. Rows of one transaction share now(), so after a time come the
// transaction and the statement that wrote the row. Ages count from `base`, which stays fixed.
std::vector<std::string> WriteOrderTerms(const RowOrder& order, const TableFacts& facts,
                                         bool only_pending, const std::string& base) {
  std::vector<std::string> terms;
  const bool counts = !order.sequence_column.empty();
  const std::string& first = counts ? order.sequence_column : order.time_column;
  const auto is_first = [&](const ColumnFacts& each) {
    return QuoteIdentifier(each.column.name) == first;
  };
  const ColumnFacts* column = FindColumnFacts(facts, is_first);
  if (column != nullptr) {
    terms.push_back(!column->column.nullable ? first
                    : counts                 ? absl::StrCat("coalesce(", first, ", 0)")
                                             : absl::StrCat("coalesce(", first, ", '-infinity')"));
  }
  if (only_pending && !order.NotAttempted().empty()) terms.push_back(order.NotAttempted());
  if (!counts || column == nullptr || column->column.nullable) {
    terms.push_back(
        absl::StrCat("(SELECT age(", PositionLiteral(base), "::xid))::int8 - age(xmin)"));
    terms.emplace_back(kCommandTerm);
  }
  return terms;
}

// A SELECT of the user's has no system columns, so they come from the row with the same key.
void JoinOwnRows(const CatalogTable& table, const std::vector<const ColumnFacts*>& key,
                 ChosenRows& rows, ScanOrder& order) {
  std::string list = "xmin AS walpost_xmin, xmax AS walpost_xmax";
  for (size_t i = 0; i < order.terms.size(); ++i) {
    absl::StrAppend(&list, ", ", order.terms[i], " AS walpost_", i);
    order.terms[i] = absl::StrCat("walpost_", i);
  }
  absl::StrAppend(&rows.from, " LEFT JOIN LATERAL (SELECT ", list, " FROM ", OwnRowsOf(table),
                  " AS own WHERE true");
  for (const ColumnFacts* column : key) {
    const std::string name = QuoteIdentifier(column->column.name);
    absl::StrAppend(&rows.from, " AND own.", name, " = chosen.", name);
  }
  rows.from += " LIMIT 1) AS own ON true";
  order.xmin = "walpost_xmin";
  order.xmax = "walpost_xmax";
}

// A column with NULLs cannot be paged by, and one that is not unique needs the key behind it.
absl::StatusOr<std::vector<const ColumnFacts*>> PagingColumns(const TableFacts& facts,
                                                              std::vector<const ColumnFacts*> key,
                                                              const RowOrder& written,
                                                              const ScanRequest& request,
                                                              const ChosenRows& rows) {
  const std::string first = !request.surrogate_key.empty() ? QuoteIdentifier(request.surrogate_key)
                            : written.sequence_column.empty() ? written.time_column
                                                              : written.sequence_column;
  const ColumnFacts* leading = FindColumnFacts(
      facts, [&](const ColumnFacts& each) { return QuoteIdentifier(each.column.name) == first; });
  if (leading == nullptr && !request.surrogate_key.empty())
    return absl::InvalidArgumentError("the table has no column " + first);
  if (leading == nullptr || leading->column.nullable || rows.is_custom) return key;
  std::erase(key, leading);
  key.insert(key.begin(), leading);
  return key;
}

// Returns a text that differs whenever the order does.
absl::StatusOr<std::string> AddColumnTerms(Connection& today, Connection& reader,
                                           const CatalogTable& table,
                                           const std::vector<const ColumnFacts*>& columns,
                                           ScanOrder& order) {
  std::string signature;
  for (const ColumnFacts* facts : columns) {
    const Column& column = facts->column;
    ASSIGN_OR_RETURN(const bool as_it_is, ComparesAsItSorts(reader, *column.type));
    ASSIGN_OR_RETURN(
        const Rows sorted,
        today.Query("SELECT attcollation FROM pg_attribute WHERE attrelid = $1 AND attnum = $2",
                    {absl::StrCat(table.oid), absl::StrCat(facts->number)}));
    if (sorted.empty()) return RestartSession();
    order.terms.push_back(QuoteIdentifier(column.name) + (as_it_is ? "" : "::text COLLATE \"C\""));
    order.columns.push_back(column.name);
    if (!as_it_is) order.kind = ScanOrder::Kind::kSorted;
    absl::StrAppend(&signature, facts->number, ":", column.type->oid, ":",
                    as_it_is ? sorted.Text(0, "attcollation") : "text", ",");
  }
  return signature;
}

bool OrdersItsRows(const ChosenRows& rows) {
  static const Regex kOrderBy =
      Regex::Compile(R"([\s\S]*\border\s+by\b[\s\S]*)", Regex::Case::kInsensitive).value();
  return rows.is_custom && kOrderBy.Matches(rows.from);
}

}  // namespace

absl::StatusOr<ScanOrder> ScanOrder::Choose(Connection& today, Connection& reader,
                                            const Settings& settings,
                                            const Inventory::Captured& captured,
                                            const TableFacts& facts, const ScanRequest& request,
                                            const XidSnapshot& now, const std::string& storage,
                                            ChosenRows& rows, ScanPosition& position) {
  const CatalogTable& table = captured.table;
  // Rights on some columns do not extend to the system columns.
  ASSIGN_OR_RETURN(const Rows rights,
                   today.Query("SELECT has_table_privilege($1::oid, 'SELECT') AS whole",
                               {absl::StrCat(table.oid)}));
  const std::vector<const ColumnFacts*> key = PagingKey(facts, table, rows);
  const bool has_system_columns = rights.Boolean(0, "whole") && (!rows.is_custom || !key.empty());
  ScanOrder order = {.xmin = has_system_columns && !rows.is_custom ? "xmin" : ""};
  RowOrder written;
  if (request.in_write_order) {
    ASSIGN_OR_RETURN(written, RowOrder::Read(today, settings, table));
  }
  const std::string base = position.last.size() == 1 && absl::StartsWith(position.order, "written")
                               ? position.last[0]
                               : absl::StrCat(now.xmax);
  const bool by_place =
      has_system_columns && (request.updates_are_streamed || request.in_write_order);
  const bool may_sort = !OrdersItsRows(rows) && (by_place || !key.empty());
  const bool in_write_order = may_sort && request.in_write_order && has_system_columns;
  std::string signature;
  std::vector<const ColumnFacts*> columns;
  if (in_write_order) {
    order.kind = Kind::kSorted;
    order.terms = WriteOrderTerms(written, facts, request.only_pending, base);
    if (order.terms.back() == kCommandTerm) order.command_term = order.terms.size() - 1;
    signature = absl::StrCat("written", StableHash(absl::StrJoin(order.terms, ",")));
  } else if (may_sort) {
    ASSIGN_OR_RETURN(columns, PagingColumns(facts, key, written, request, rows));
    order.kind = rows.is_custom || request.in_write_order ? Kind::kSorted
                 : columns.empty()                        ? Kind::kStorage
                                                          : Kind::kKey;
    ASSIGN_OR_RETURN(signature, AddColumnTerms(today, reader, table, columns, order));
  }
  std::optional<size_t> ctid_term;
  if (in_write_order || (may_sort && key.empty())) {
    ctid_term = order.terms.size();
    order.terms.emplace_back("ctid");
    if (table.partitioned) order.terms.emplace_back("tableoid");
    signature += "place";
  }
  if (rows.is_custom && has_system_columns &&
      (in_write_order || request.part != ScanRequest::Part::kAll)) {
    JoinOwnRows(table, key, rows, order);
  }

  const std::string wanted = absl::StrCat(signature, "@", ctid_term ? storage : "");
  if (!absl::StartsWith(position.order, signature + "@") || !HasLabels(columns, position.after) ||
      (may_sort && !position.after.empty() && position.after.size() != order.terms.size())) {
    position = {};
  } else if (position.order != wanted && ctid_term) {
    // A rewrite gives the rows other places, so those that are told apart by place alone go again.
    if (!position.after.empty()) position.after[*ctid_term] = "(0,0)";
    position.last.clear();
  }
  if (!HasLabels(columns, position.last)) position.last.clear();
  position.order = wanted;
  if (in_write_order) position.last = {base};
  return order;
}

// A row's cmin shares its place with its cmax, so a DELETE or UPDATE changes it even if that is
// rolled back. Such a row of the last transaction may now stand before the position, unsent.
std::string ScanOrder::After(const std::vector<std::string>& values) const {
  if (!command_term || values.empty()) return Compare(">", values);
  const ScanOrder transaction = {
      .terms = {terms.begin(), terms.begin() + static_cast<ptrdiff_t>(*command_term)}};
  return absl::StrCat(
      Compare(">", values), " OR NOT ", xmax, " = '0' AND ",
      transaction.Compare(
          "=", {values.begin(), values.begin() + static_cast<ptrdiff_t>(*command_term)}));
}

std::string ScanOrder::List(absl::string_view suffix) const {
  return absl::StrCat(absl::StrJoin(terms, absl::StrCat(suffix, ", ")), suffix);
}

std::string ScanOrder::Compare(absl::string_view comparison,
                               const std::vector<std::string>& values) const {
  if (values.empty()) return "true";
  std::vector<std::string> literals(values.size());
  absl::c_transform(values, literals.begin(), PositionLiteral);
  std::string condition =
      absl::StrCat("(", List(), ") ", comparison, " (", absl::StrJoin(literals, ", "), ")");
  // Only a plain comparison of ctid lets the server skip the other pages.
  if (kind == Kind::kStorage && terms.size() > 1)
    absl::StrAppend(&condition, " AND ctid ", comparison.substr(0, 1), "= ", literals[0]);
  return condition;
}

// A row's xmin has 32 bits, and a frozen row keeps it for ever. So only one that lies between the
// boundary and now counts as newer. An old row that seems so is sent late, but is sent.
std::string PartCondition(const ScanOrder& order, const ScanRequest& request,
                          const XidSnapshot& now) {
  if (request.part == ScanRequest::Part::kAll) return "true";
  const XidSnapshot& boundary = request.boundary;
  const auto span = std::max(0, static_cast<int32_t>(now.xmax - boundary.xmax));
  const std::string newer =
      order.xmin.empty()
          ? "false"
          : absl::StrFormat("(%s = ANY ('{%s}'::xid[]) OR (%s::text::int8 - %d) & 4294967295 < %d)",
                            order.xmin, absl::StrJoin(boundary.running, ","), order.xmin,
                            boundary.xmax, span);
  return absl::StrCat(newer,
                      request.part == ScanRequest::Part::kSeenByBoundary ? " IS NOT TRUE" : "");
}

}  // namespace walpost

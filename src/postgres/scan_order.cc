#include "walpost/postgres/scan_order.h"

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/regex.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/postgres/row_order.h"

namespace walpost {
namespace {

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
    terms.emplace_back("cmin::text::int8");
  }
  return terms;
}

// A SELECT of the user's has no system columns, so they come from the row with the same key.
void JoinOwnRows(const CatalogTable& table, const std::vector<const ColumnFacts*>& key,
                 ChosenRows& rows, ScanOrder& order) {
  std::string list = "xmin AS walpost_xmin";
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
}

bool OrdersItsRows(const ChosenRows& rows) {
  static const Regex kOrderBy =
      Regex::Compile(R"([\s\S]*\border\s+by\b[\s\S]*)", Regex::Case::kInsensitive).value();
  return rows.is_custom && kOrderBy.Matches(rows.from);
}

}  // namespace

absl::StatusOr<ScanOrder> ScanOrder::Choose(Connection& connection, const Settings& settings,
                                            const Inventory::Captured& captured,
                                            const TableFacts& facts, const ScanRequest& request,
                                            const XidSnapshot& now, const std::string& storage,
                                            ChosenRows& rows, ScanPosition& position) {
  const CatalogTable& table = captured.table;
  // Rights on some columns do not extend to the system columns.
  ASSIGN_OR_RETURN(const Rows rights,
                   connection.Query("SELECT has_table_privilege($1::oid, 'SELECT') AS whole",
                                    {absl::StrCat(table.oid)}));
  const std::vector<const ColumnFacts*> key = PagingKey(facts, table, rows);
  const bool has_system_columns = rights.Boolean(0, "whole") && (!rows.is_custom || !key.empty());
  ScanOrder order = {.xmin = has_system_columns && !rows.is_custom ? "xmin" : ""};
  std::string signature;
  const auto add_column = [&](const ColumnFacts& column) {
    order.terms.push_back(QuoteIdentifier(column.column.name));
    order.columns.push_back(column.column.name);
    absl::StrAppend(&signature, column.number, ":", column.column.type->oid, ",");
  };
  std::optional<size_t> ctid_term;
  const auto add_place = [&] {
    ctid_term = order.terms.size();
    order.terms.emplace_back("ctid");
    if (table.partitioned) order.terms.emplace_back("tableoid");
    absl::StrAppend(&signature, "place");
  };
  const std::string base = position.last.size() == 1 && absl::StartsWith(position.order, "written")
                               ? position.last[0]
                               : absl::StrCat(now.xmax);
  const bool in_write_order = request.in_write_order && has_system_columns && !OrdersItsRows(rows);
  RowOrder written;
  if (request.in_write_order) {
    ASSIGN_OR_RETURN(written, RowOrder::Read(connection, settings, table));
  }
  if (in_write_order) {
    order.kind = Kind::kSorted;
    order.terms = WriteOrderTerms(written, facts, request.only_pending, base);
    signature = absl::StrCat("written", StableHash(absl::StrJoin(order.terms, ",")));
    add_place();
  } else if (!OrdersItsRows(rows) && (has_system_columns || !key.empty())) {
    // A column with NULLs cannot be paged by, and one that is not unique needs the key behind it.
    const std::string first =
        request.surrogate_key.empty()
            ? written.sequence_column.empty() ? written.time_column : written.sequence_column
            : QuoteIdentifier(request.surrogate_key);
    const ColumnFacts* leading = FindColumnFacts(
        facts, [&](const ColumnFacts& each) { return QuoteIdentifier(each.column.name) == first; });
    if (leading == nullptr && !request.surrogate_key.empty())
      return absl::InvalidArgumentError("the table has no column " + first);
    if (leading != nullptr && (leading->column.nullable || rows.is_custom)) leading = nullptr;
    if (leading != nullptr) add_column(*leading);
    for (const ColumnFacts* column : key) {
      if (column != leading) add_column(*column);
    }
    order.kind = rows.is_custom || request.in_write_order ? Kind::kSorted
                 : order.terms.empty()                    ? Kind::kStorage
                                                          : Kind::kKey;
    if (key.empty()) add_place();
  }
  if (rows.is_custom && has_system_columns &&
      (in_write_order || request.part != ScanRequest::Part::kAll)) {
    JoinOwnRows(table, key, rows, order);
  }

  // A rewrite gives the rows other places, so those that are told apart by place alone go again.
  const std::string wanted = absl::StrCat(signature, "@", ctid_term ? storage : "");
  if (!absl::StartsWith(position.order, signature + "@") ||
      (!position.after.empty() && order.kind != Kind::kGiven &&
       position.after.size() != order.terms.size())) {
    position = {};
  } else if (position.order != wanted && ctid_term) {
    if (!position.after.empty()) position.after[*ctid_term] = "(0,0)";
    position.last.clear();
  }
  position.order = wanted;
  if (in_write_order) position.last = {base};
  return order;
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

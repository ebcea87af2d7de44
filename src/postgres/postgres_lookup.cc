#include "walpost/postgres/postgres_lookup.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/text/encoding.h"

namespace walpost {
namespace {

// The age of a frozen row may have wrapped around, and is then negative.
constexpr char kLookupTargetQuery[] = R"sql(
  SELECT concat(CASE WHEN relkind <> 'p' THEN 'ONLY ' END, c.oid::regclass) AS target, attname,
         atttypid, age(a.xmin) BETWEEN 0 AND age($2::xid) AS altered_since
  FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  WHERE c.oid = $1 ORDER BY attnum)sql";

}  // namespace

// The stream knows a column only by its name, which may since have passed to another one, even to
// one that the config hides. So a column that was altered after the change counts as the same only
// if all of the change's columns are still in their places.
bool PostgresLookup::Target::StillHas(const Table& table, int cell) const {
  const auto same = [](const Column& then, const Attribute& now) {
    return then.name == now.name && then.type->oid == now.type;
  };
  const auto found = absl::c_find_if(
      columns, [&](const Attribute& now) { return same(table.columns[cell], now); });
  if (found == columns.end()) return false;
  return !found->altered_since ||
         (table.columns.size() <= columns.size() &&
          std::equal(table.columns.begin(), table.columns.end(), columns.begin(), same));
}

absl::Status PostgresLookup::FindTarget(const Request& request) {
  if (target_.oid == request.table.oid && target_.xid == request.xid) return absl::OkStatus();
  RETURN_IF_ERROR(catalog_.AwaitVisible(request.xid));
  ASSIGN_OR_RETURN(const Rows rows,
                   primary_.Query(kLookupTargetQuery,
                                  {absl::StrCat(request.table.oid), absl::StrCat(request.xid)}));
  target_ = {request.table.oid, request.xid, rows.empty() ? "" : rows.Text(0, "target"), {}};
  for (int i = 0; i < rows.size(); ++i) {
    target_.columns.push_back(
        {rows.Text(i, "attname"), rows.Oid(i, "atttypid"), rows.Boolean(i, "altered_since")});
  }
  return absl::OkStatus();
}

absl::StatusOr<const KeyEquality*> PostgresLookup::EqualityOf(uint32_t type_oid) {
  if (const auto found = equalities_.find(type_oid); found != equalities_.end())
    return &found->second;
  ASSIGN_OR_RETURN(Connection * connection, primary_.Sql());
  ASSIGN_OR_RETURN(const KeyEquality equality, KeyEquality::Read(*connection, type_oid));
  return &(equalities_[type_oid] = equality);
}

absl::StatusOr<int> PostgresLookup::CountAndKeepRow(const std::string& sql) {
  ASSIGN_OR_RETURN(Connection * connection, primary_.Sql());
  CopyReader reader(*connection);
  RETURN_IF_ERROR(reader.Start(sql));
  for (int count = 0;; ++count) {
    ASSIGN_OR_RETURN(const bool more, reader.Next(found_));
    if (!more) return count;
  }
}

absl::StatusOr<RowLookup::Outcome> PostgresLookup::Fill(const Request& request,
                                                        std::span<Cell> row) {
  RETURN_IF_ERROR(FindTarget(request));
  const Table& table = request.table;
  const auto remains = [&](int cell) { return target_.StillHas(table, cell); };
  if (!absl::c_all_of(request.key, remains) || !absl::c_all_of(request.wanted, remains))
    return Outcome::kColumnsGone;
  std::string select;
  for (const int cell : request.wanted) {
    absl::StrAppend(&select, select.empty() ? "SELECT " : ", ",
                    QuoteIdentifier(table.columns[cell].name));
  }
  absl::StrAppend(&select, " FROM ", target_.from, " WHERE true");
  for (const int cell : request.key) {
    const std::optional<std::string> text = ToUtf8(table.encoding, row[cell].text);
    if (!text) return Outcome::kKeyNotUnique;
    const Column& column = table.columns[cell];
    ASSIGN_OR_RETURN(const KeyEquality* equality, EqualityOf(column.type->oid));
    absl::StrAppend(&select, " AND ", equality->Sql(column.name, *text));
  }
  const absl::StatusOr<int> count =
      CountAndKeepRow(CopyOutSql(select + " LIMIT 2", table.encoding));
  if (!count.ok()) {
    target_ = {};
    equalities_.clear();
    const std::string state = SqlStateOf(count.status());
    // The key is no value of its type any more, as after a label of its enum was renamed.
    if (state.starts_with("22")) return Outcome::kColumnsGone;
    // The table or a type was altered after it was looked up.
    if (state == "42P01" || state == "42703" || state == "42704" || state == "3F000")
      return Outage(table.QualifiedName(), " has just been altered");
    return Annotate(count.status(),
                    absl::StrCat("cannot reselect columns of ", table.QualifiedName(),
                                 state == "42501" ? ", which takes SELECT on it, and BYPASSRLS "
                                                    "under row-level security"
                                                  : ""));
  }
  if (*count != 1) return *count == 0 ? Outcome::kRowGone : Outcome::kKeyNotUnique;
  CHECK(found_.cells.size() == request.wanted.size());
  for (size_t i = 0; i < request.wanted.size(); ++i) row[request.wanted[i]] = found_.cells[i];
  return Outcome::kFound;
}

}  // namespace walpost

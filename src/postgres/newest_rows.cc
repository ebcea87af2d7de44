#include "walpost/postgres/newest_rows.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/postgres/snapshot_query.h"

namespace walpost {
namespace {

constexpr int64_t kPagesSearched = 4096;

// What to select from.
absl::StatusOr<std::string> SearchedPart(Connection& connection,
                                         const Inventory::Captured& captured) {
  std::vector<std::string> oids;
  for (const CatalogTable& leaf : captured.leaves) oids.push_back(absl::StrCat(leaf.oid));
  ASSIGN_OR_RETURN(const Rows newest, connection.Query(R"sql(
      SELECT oid::regclass AS name, pages, sum(pages) OVER () AS all_pages
      FROM unnest($1::oid[]) oid,
           LATERAL (SELECT pg_relation_size(oid) / current_setting('block_size')::int AS pages) size
      WHERE pages > 0 ORDER BY oid DESC LIMIT 1)sql",
                                                       {ArrayLiteral(oids)}));
  if (newest.empty() || newest.Integer(0, "all_pages") <= kPagesSearched)
    return OwnRowsOf(captured.table);
  return absl::StrCat("ONLY ", newest.Text(0, "name"), " WHERE ctid >= '(",
                      std::max<int64_t>(newest.Integer(0, "pages") - kPagesSearched, 0), ",0)'");
}

}  // namespace

absl::StatusOr<std::vector<StoredRow>> ReadNewestRows(Connection& connection,
                                                      const Inventory::Captured& captured,
                                                      const Table& table, int count) {
  std::string columns;
  for (size_t i = 0; i < table.columns.size(); ++i)
    absl::StrAppend(&columns, i > 0 ? ", " : "", QuoteIdentifier(table.columns[i].name), " AS c",
                    i);
  ASSIGN_OR_RETURN(const std::string part, SearchedPart(connection, captured));
  // The age of a frozen row may have wrapped around.
  ASSIGN_OR_RETURN(
      const Rows rows,
      connection.Query(absl::StrCat("SELECT ", columns, " FROM ", part,
                                    " ORDER BY age(xmin) < 0, age(xmin), cmin::text::int8 DESC, "
                                    "ctid DESC LIMIT ",
                                    count)));
  std::vector<StoredRow> stored(rows.size(), StoredRow(table.columns.size()));
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const std::string name = absl::StrCat("c", i);
    for (int row = 0; row < rows.size(); ++row) {
      if (!rows.IsNull(row, name.c_str())) stored[row][i] = rows.Text(row, name.c_str());
    }
  }
  return stored;
}

}  // namespace walpost

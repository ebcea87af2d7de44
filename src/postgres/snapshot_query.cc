#include "walpost/postgres/snapshot_query.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/row_order.h"

namespace walpost {
namespace {

absl::StatusOr<std::string> RowFilterOf(Connection& connection, const CatalogTable& table) {
  if (!table.row_filtered) return "true";
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Query("SELECT pg_get_expr(prqual, prrelid) AS filter "
                                    "FROM pg_publication_rel WHERE oid = $1",
                                    {absl::StrCat(table.listing.oid)}));
  if (rows.empty()) return Outage("the row filter of ", table.QualifiedName(), " has just changed");
  return absl::StrCat("(", rows.Text(0, "filter"), ")");
}

absl::string_view WithoutSemicolon(absl::string_view sql) {
  return absl::StripSuffix(absl::StripAsciiWhitespace(sql), ";");
}

}  // namespace

// PostgreSQL applies the row filter of the table whose name a change is published under.
absl::StatusOr<std::string> PublishedRows(Connection& connection, const Inventory& inventory,
                                          const Inventory::Captured& captured) {
  const CatalogTable& table = captured.table;
  if (!table.partitioned) return RowFilterOf(connection, table);
  const bool as_parent = inventory.publication().via_root && inventory.IsPublished(table);
  ASSIGN_OR_RETURN(const std::string own, as_parent ? RowFilterOf(connection, table) : "true");
  // Rights on some columns do not extend to tableoid, and under such a list all partitions count.
  if (!table.column_list.empty()) return own;
  std::vector<uint32_t> whole;
  std::string filtered;
  for (const CatalogTable& leaf : captured.leaves) {
    if (as_parent || !leaf.row_filtered) {
      whole.push_back(leaf.oid);
      continue;
    }
    ASSIGN_OR_RETURN(const std::string filter, RowFilterOf(connection, leaf));
    absl::StrAppend(&filtered, " OR tableoid = ", leaf.oid, " AND ", filter);
  }
  return absl::StrCat(own, " AND (tableoid = ANY ('{", absl::StrJoin(whole, ","), "}'::oid[])",
                      filtered, ")");
}

std::string OwnRowsOf(const CatalogTable& table) {
  return absl::StrCat(table.partitioned ? "" : "ONLY ", SqlName(table));
}

absl::StatusOr<ChosenRows> ChooseRows(Connection& connection, const Settings& settings,
                                      const Inventory& inventory,
                                      const Inventory::Captured& captured,
                                      const ScanRequest& request) {
  // A partitioned table is read through the parent, which needs no grant on the partitions.
  ChosenRows rows = {.from = OwnRowsOf(captured.table)};
  if (request.only_pending) {
    ASSIGN_OR_RETURN(const RowOrder order, RowOrder::Read(connection, settings, captured.table));
    rows.where = absl::StrCat(kPublishedAtColumn, " IS NULL");
    if (order.has_published_at) return rows;
  }
  if (!request.select.empty()) {
    const absl::string_view select = WithoutSemicolon(request.select);
    RETURN_IF_ERROR(connection.Parse(std::string(select)));
    rows.from = absl::StrCat("(", select, "\n) AS chosen");
    rows.is_custom = true;
    ASSIGN_OR_RETURN(
        const Rows shape,
        connection.Query(absl::StrCat("SELECT * FROM ", rows.from, " LIMIT $1"), {"0"}));
    rows.offered = shape.ColumnNames();
    ASSIGN_OR_RETURN(rows.where, RowFilterOf(connection, captured.table));
    return rows;
  }
  ASSIGN_OR_RETURN(rows.where, PublishedRows(connection, inventory, captured));
  const absl::string_view condition = WithoutSemicolon(request.condition);
  if (condition.empty()) return rows;
  RETURN_IF_ERROR(connection.Parse(absl::StrCat("SELECT FROM ", rows.from, " WHERE ", condition)));
  absl::StrAppend(&rows.where, " AND (", condition, "\n)");
  RETURN_IF_ERROR(connection.Parse(absl::StrCat("SELECT FROM ", rows.from, " WHERE ", rows.where)));
  return rows;
}

}  // namespace walpost

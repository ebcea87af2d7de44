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

absl::StatusOr<std::string> SnapshotQuery(Connection& connection, const Settings& settings,
                                          const Inventory& inventory,
                                          const Inventory::Captured& captured, const Table& table,
                                          bool only_pending) {
  std::vector<std::string> columns(table.columns.size());
  absl::c_transform(table.columns, columns.begin(),
                    [](const Column& column) { return QuoteIdentifier(column.name); });
  // A partitioned table is read through the parent, which needs no grant on the partitions.
  std::string from = OwnRowsOf(captured.table);
  RowOrder order;
  if (only_pending) {
    ASSIGN_OR_RETURN(order, RowOrder::Read(connection, settings, captured.table));
  }
  const auto custom = settings.snapshot.selects.find(table.QualifiedName());
  if (order.has_published_at) {
    from += order.PendingRowsClause();
  } else if (custom != settings.snapshot.selects.end()) {
    from = absl::StrCat("(", absl::StripSuffix(absl::StripAsciiWhitespace(custom->second), ";"),
                        "\n) AS chosen");
    ASSIGN_OR_RETURN(const Rows shape,
                     connection.Query(absl::StrCat("SELECT * FROM ", from, " LIMIT 0")));
    const std::vector<std::string> offered = shape.ColumnNames();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!absl::c_linear_search(offered, table.columns[i].name)) columns[i] = "NULL";
    }
    ASSIGN_OR_RETURN(const std::string filter, RowFilterOf(connection, captured.table));
    absl::StrAppend(&from, " WHERE ", filter);
  } else {
    ASSIGN_OR_RETURN(const std::string filter, PublishedRows(connection, inventory, captured));
    absl::StrAppend(&from, " WHERE ", filter);
  }
  return absl::StrCat("SELECT ", absl::StrJoin(columns, ", "), " FROM ", from);
}

}  // namespace walpost

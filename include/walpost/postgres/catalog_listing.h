// Lists the database's tables and the connector's publication. It takes no lock on any table.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The comment on a publication that walpost created.
inline constexpr char kPublicationComment[] = "Created by walpost";

// Whether the row `c` of pg_class is one that a listing has.
inline constexpr char kIsListedTableSql[] =
    "c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384";

// CatalogTable::stamp, of the row `c` of pg_class in the schema `n`.
inline constexpr char kTableStampSql[] =
    "concat(c.xmin, ':', n.xmin, ARRAY(SELECT oid FROM pg_publication_rel WHERE prrelid = c.oid "
    "ORDER BY 1))";

// A connector that polls has no publication.
absl::StatusOr<CatalogListing> ReadCatalogListing(Connection& connection, const Settings& settings,
                                                  const TableGroups& groups = ~TableGroups());

absl::StatusOr<Inventory> ReadInventory(Connection& connection, const Settings& settings,
                                        FormerNames former_names = {});

inline std::string SqlName(const CatalogTable& table) {
  return QuoteIdentifier(table.schema) + "." + QuoteIdentifier(table.name);
}

// The numbers in the text of an array or an int2vector.
std::vector<int> ParseNumbers(absl::string_view text);

}  // namespace walpost

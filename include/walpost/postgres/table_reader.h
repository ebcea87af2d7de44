// Reads a table's columns, keys and types. It takes no lock on the table.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/model/table.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// Of those of the tables that exist.
absl::StatusOr<std::vector<TableFacts>> ReadTableFacts(Connection& connection,
                                                       std::span<const uint32_t> oids);

// Those of the types that exist, and those that they are declared over.
absl::StatusOr<Types> ReadTypes(Connection& connection, const std::vector<uint32_t>& oids);

// An outage if the table has gone since the inventory.
absl::StatusOr<TableFacts> ReadFactsOf(Connection& connection, const CatalogTable& table);

// Likewise. See CurrentTable().
absl::StatusOr<Table> ReadTable(Connection& connection, const Inventory::Captured& captured,
                                bool for_snapshot = false);

}  // namespace walpost

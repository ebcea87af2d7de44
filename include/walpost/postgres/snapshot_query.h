#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The SELECT for a snapshot of one table, which has the rows and columns that its stream has. With
// `only_pending`, of the rows that polling has not sent, oldest first. The table must be locked.
absl::StatusOr<std::string> SnapshotQuery(Connection& connection, const Settings& settings,
                                          const Inventory& inventory,
                                          const Inventory::Captured& captured, const Table& table,
                                          bool only_pending);

// A condition for the rows whose changes the publication sends.
absl::StatusOr<std::string> PublishedRows(Connection& connection, const Inventory& inventory,
                                          const Inventory::Captured& captured);

// What follows FROM. Tables that merely inherit from it are left out, as they are in its stream.
std::string OwnRowsOf(const CatalogTable& table);

}  // namespace walpost

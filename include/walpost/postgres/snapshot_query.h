// The rows that a snapshot has of a table: those that its stream has.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// A condition for the rows whose changes the publication sends.
absl::StatusOr<std::string> PublishedRows(Connection& connection, const Inventory& inventory,
                                          const Inventory::Captured& captured);

// What follows FROM. Tables that merely inherit from it are left out, as they are in its stream.
std::string OwnRowsOf(const CatalogTable& table);

struct ChosenRows {
  std::string from;
  std::string where;
  // For a SELECT of the user's, which `from` calls "chosen": the columns that it has.
  bool is_custom = false;
  std::vector<std::string> offered;
};

// Applies the publication's row filters and the users' SQL of `request`. The server first parses
// that SQL on its own, so it cannot break out of the parentheses that it is then put in.
absl::StatusOr<ChosenRows> ChooseRows(Connection& connection, const Settings& settings,
                                      const Inventory& inventory,
                                      const Inventory::Captured& captured,
                                      const ScanRequest& request);

}  // namespace walpost

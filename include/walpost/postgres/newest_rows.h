#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/model/table.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The text of each of a table's columns, or nothing for NULL.
using StoredRow = std::vector<std::optional<std::string>>;

// Up to `count` rows, the most recently written first. So as not to burden the server, it reads
// only the end of a large table, or of its newest partition.
absl::StatusOr<std::vector<StoredRow>> ReadNewestRows(Connection& connection,
                                                      const Inventory::Captured& captured,
                                                      const Table& table, int count);

}  // namespace walpost

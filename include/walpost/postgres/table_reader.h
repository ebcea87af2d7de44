// From the catalog to a Table.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/model/table.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/postgres/connection.h"
#include "walpost/postgres/inventory.h"

namespace walpost {

// The relation's columns as the stream announced them, with what the live catalog adds:
// nullability, defaults, the key and the types. The table may have changed or gone since.
absl::StatusOr<Table> ReadTable(Connection& connection, const pgoutput::Relation& relation);

// The columns that the stream would announce now. A snapshot has the generated ones too.
absl::StatusOr<Table> ReadTable(Connection& connection, const CatalogTable& table,
                                bool for_snapshot = false);

}  // namespace walpost

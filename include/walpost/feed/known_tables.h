// What the stored catalog says of the tables that are read directly instead of through the WAL. So
// a table that was renamed, or a partition that was detached, is not lost sight of in a restart.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/catalog.h"
#include "walpost/ports/outbox_table.h"

namespace walpost {

// For PolledDatabase::FindTables(). `position` is the one that the catalog was stored with.
std::vector<TableIdentity> KnownTablesOf(const Catalog& catalog, const Position& position);

// Makes the catalog say this and no more.
void RememberTables(const std::vector<TableIdentity>& tables, Catalog& catalog);

}  // namespace walpost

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

// Notes the table's columns. An error if one that the config hides has been renamed.
absl::Status CheckHiddenColumns(const OutboxTable& table, const TableRules& rules,
                                Catalog& catalog);

// Makes the catalog say this, and what it knew of their hidden columns, and no more.
void RememberTables(const std::vector<TableIdentity>& tables, Catalog& catalog);

}  // namespace walpost

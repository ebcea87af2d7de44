#include "walpost/feed/known_tables.h"

#include <algorithm>
#include <map>

#include "walpost/catalog/hidden_columns.h"

namespace walpost {

std::vector<TableIdentity> KnownTablesOf(const Catalog& catalog, const Position& position) {
  const bool same_database = position.database == catalog.settings().database.name;
  std::map<uint32_t, TableIdentity> by_oid;
  for (const auto& [oid, table] : catalog.tables()) {
    // On the slot, any other table is let go when it is renamed.
    if (table.captured_as.empty() || table.dropped() || !table.outbox) continue;
    by_oid[oid] = {oid, table.captured_as, table.name, same_database ? position.system_id : ""};
  }
  const auto parent_of = [&](uint32_t oid) -> uint32_t {
    const KnownTable* table = catalog.Find(oid);
    return table == nullptr || table->versions.empty() ? 0 : table->versions.back().parent;
  };
  for (const auto& [oid, table] : catalog.tables()) {
    if (table.partitioned || by_oid.contains(oid)) continue;
    uint32_t top = parent_of(oid);
    while (top != 0 && !by_oid.contains(top)) top = parent_of(top);
    if (top != 0) by_oid[top].partitions.push_back(oid);
  }
  std::vector<TableIdentity> tables;
  tables.reserve(by_oid.size());
  for (auto& [oid, table] : by_oid) tables.push_back(std::move(table));
  return tables;
}

absl::Status CheckHiddenColumns(const OutboxTable& table, const TableRules& rules,
                                Catalog& catalog) {
  const KnownTable* known = catalog.Find(table.facts.oid);
  if (known == nullptr || known->captured_as.empty()) return absl::OkStatus();
  catalog.NoteColumns(table.facts, rules);
  return CheckHiddenColumns(*known);
}

void RememberTables(const std::vector<TableIdentity>& tables, Catalog& catalog) {
  std::vector<KnownTable> known;
  for (const TableIdentity& table : tables) {
    if (table.detached) continue;
    known.push_back({.oid = table.oid,
                     .name = table.current_name,
                     .captured_as = table.name,
                     .outbox = true,
                     .versions = {{}}});
    if (const KnownTable* before = catalog.Find(table.oid)) known.back().hidden = before->hidden;
    for (const uint32_t partition : table.partitions)
      known.push_back({.oid = partition, .versions = {{.parent = table.oid}}});
  }
  // Until its pending rows are sent, a detached partition is remembered as if it were attached.
  for (const TableIdentity& table : tables) {
    if (!table.detached) continue;
    const auto parent = std::ranges::find(known, table.name, &KnownTable::captured_as);
    if (parent != known.end())
      known.push_back({.oid = table.oid, .versions = {{.parent = parent->oid}}});
  }
  catalog.Replace(std::move(known));
}

}  // namespace walpost

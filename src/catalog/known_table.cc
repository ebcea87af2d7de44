#include "walpost/catalog/known_table.h"

#include "absl/algorithm/container.h"
#include "walpost/catalog/catalog.h"

namespace walpost {
namespace {

// PostgreSQL's FirstNormalObjectId. Objects below it are built in.
constexpr uint32_t kFirstUserOid = 16384;

void AddType(const TypeInfo& type, std::vector<KnownType>& types) {
  const auto same = [&](const KnownType& known) { return known.oid == type.oid; };
  if (type.oid < kFirstUserOid || absl::c_any_of(types, same)) return;
  types.push_back({type.oid, type.name, static_cast<int>(type.kind), type.base ? type.base->oid : 0,
                   type.base_modifier, type.labels});
  if (type.base) AddType(*type.base, types);
}

}  // namespace

KnownTable::Around KnownTable::VersionsAround(Lsn commit_lsn) const {
  Around around;
  for (const TableVersion& version : versions) {
    if (version.since > commit_lsn) return {around.before, &version};
    around.before = &version;
  }
  return around;
}

const TableAnswer* KnownTable::FindAnswer(const std::string& question) const {
  const auto found =
      absl::c_find_if(answers, [&](const TableAnswer& each) { return each.question == question; });
  return found == answers.end() ? nullptr : &*found;
}

TableVersion VersionOf(const TableFacts& facts, const CatalogTable& table) {
  TableVersion version = {.since = facts.seen_at,
                          .parent = facts.parent,
                          .moved_xid = facts.traces.moved_xid,
                          .key_is_default_identity = facts.key_is_default_identity,
                          .key_xid = facts.key_xid};
  std::map<int, KeyColumn> by_number;
  int streamed = 0;
  for (const ColumnFacts& each : facts.columns) {
    by_number[each.number] = {each.column.name, each.number,
                              IsStreamed(each, table) ? streamed++ : -1};
    if (table.partitioned && IsStreamed(each, table)) version.columns.push_back(each.column.name);
    AddType(*each.column.type, version.types);
  }
  for (const int number : facts.record_key.empty() ? facts.key : facts.record_key)
    version.key.push_back(by_number[number]);
  return version;
}

}  // namespace walpost

#include "tests/simulation/schema.h"

#include "absl/strings/match.h"
#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost::simulation {

Schema::Entry& Schema::Alter(uint32_t oid) {
  Entry& entry = tables.at(oid);
  ++statements_;
  entry.listed.stamp = entry.facts.stamp = std::to_string(NextXid());
  return entry;
}

uint32_t Schema::Create(const std::string& name, uint32_t parent) {
  const uint32_t oid = ++oid_;
  tables[oid] = {{.oid = oid, .schema = "public", .has_identity = true, .owned = true},
                 {.oid = oid, .key = {1}, .key_is_default_identity = true}};
  Rename(oid, name);
  auto& [listed, facts] = tables[oid];
  listed.parent = facts.parent = parent;
  facts.traces.created_xid = facts.key_xid = xid_;
  facts.traces.moved_xid = parent != 0 ? xid_ : 0;
  facts.traces.toast = ++oid_;
  for (const Column& column : RigOutbox("text").columns)
    facts.columns.push_back({static_cast<int>(facts.columns.size()) + 1, column});
  return oid;
}

uint32_t Schema::CreatePartitioned(const std::string& name) {
  const uint32_t oid = Create(name);
  tables[oid].listed.partitioned = true;
  return oid;
}

void Schema::Rename(uint32_t oid, const std::string& name) {
  auto& [listed, facts] = Alter(oid);
  listed.name = name;
  facts.name = listed.table_name();
  facts.traces.named = {xid_};
}

void Schema::SetParent(uint32_t oid, uint32_t parent) {
  auto& [listed, facts] = Alter(oid);
  listed.parent = facts.parent = parent;
  facts.traces.moved_xid = xid_;
}

void Schema::CreatePublication(bool all_tables) {
  publication = {.oid = ++oid_, .all_tables = all_tables, .owned = true, .made_by_walpost = true};
  SetOperations("cud");
}

void Schema::AddToPublication(uint32_t oid) {
  Entry& entry = Alter(oid);
  entry.listed.listing = {++oid_, {xid_}};
}

PublicationRow& Schema::AlterPublication() {
  ++statements_;
  publication.xmin = NextXid();
  ++publication.place;
  return publication;
}

void Schema::SetOperations(const std::string& operations) {
  AlterPublication().operations = operations;
  publication.options = operations;
}

bool Schema::IsPublished(uint32_t oid) const {
  if (!absl::StrContains(publication.operations, 'c')) return false;
  for (; oid != 0; oid = tables.at(oid).listed.parent) {
    if (tables.at(oid).listed.listing.oid != 0) return true;
  }
  return publication.all_tables;
}

CatalogListing Schema::List(Lsn now) const {
  CatalogListing listing = {.publication = publication, .seen_at = now};
  for (const auto& [oid, entry] : tables) listing.tables.push_back(entry.listed);
  return listing;
}

std::optional<TableFacts> Schema::Describe(uint32_t oid, Lsn now) const {
  const auto found = tables.find(oid);
  if (found == tables.end()) return std::nullopt;
  TableFacts facts = found->second.facts;
  facts.seen_at = now;
  return facts;
}

}  // namespace walpost::simulation

#include "tests/simulation/world.h"

#include <algorithm>

#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost::simulation {

int Cluster::NewEpoch() {
  std::replace(outcomes.begin(), outcomes.end(), Outcome::kOpen, Outcome::kAborted);
  return ++epoch;
}

World::World(uint64_t seed)
    : random(seed),
      settings(RigSettings("transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter "
                           "value.converter=StringConverter")),
      table(RigOutbox("text")),
      bad_events(OneIn(3)),
      publishes_all_tables(OneIn(2)) {
  settings.capture.tables =
      ReadNameFilter(Options(Properties{{"table.include.list", "public.outbox,public.tenant.*"}}),
                     "table")
          .value();
  const bool partitioned = OneIn(3);
  Schema& schema = database.schema;
  first_outbox = partitioned ? schema.CreatePartitioned("outbox") : schema.Create("outbox");
  if (partitioned) schema.Create("part", first_outbox);
  outboxes = {first_outbox};
  settings.database.slot_name = "outbox";
  settings.database.publication_name = "outbox";
  settings.exactly_once = OneIn(2);
  settings.dead_letters = {.tolerate_errors = OneIn(2), .topic = "dead"};
  if (OneIn(2)) settings.heartbeat_interval = absl::ZeroDuration();
  for (uint64_t before_first_start = Below(6); before_first_start > 0; --before_first_start)
    Commit();
}

uint32_t World::OutboxOf(uint32_t oid) const {
  const auto found = database.schema.tables.find(oid);
  if (found == database.schema.tables.end()) return 0;
  return outboxes.contains(oid) ? oid : OutboxOf(found->second.listed.parent);
}

void World::CommitNothing() {
  // A commit record may start exactly where the one before it ends.
  const Lsn commit_lsn = {database.wal_end().value + 8 * Below(3)};
  database.wal.push_back(
      {{commit_lsn, database.schema.NextXid(), absl::ToUnixMicros(now)}, {commit_lsn.value + 8}});
}

void World::Commit() {
  CommitNothing();
  const auto& tables = database.schema.tables;
  for (uint64_t left = OneIn(4) ? 0 : OneIn(8) ? 1 + Below(12) : 1; left > 0; --left) {
    auto picked = std::next(tables.begin(), static_cast<ptrdiff_t>(Below(tables.size())));
    // A partitioned table holds no rows itself, and its first partition follows it.
    if (picked->second.listed.partitioned && ++picked == tables.end()) continue;
    const CatalogTable& written = picked->second.listed;
    const uint32_t outbox = OutboxOf(written.oid);
    const auto flaw = static_cast<OutboxRow::Flaw>(bad_events && OneIn(15) ? 1 + Below(3) : 0);
    database.wal.back().rows.push_back({absl::StrCat("e", ++rows),
                                        absl::StrCat(outbox, "-", Below(4)), flaw, OneIn(3),
                                        written.oid, written.name, written.stamp, outbox == 0,
                                        database.schema.IsPublished(written.oid)});
  }
}

}  // namespace walpost::simulation

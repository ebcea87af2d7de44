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
      bad_events(OneIn(3)) {
  settings.database.slot_name = "outbox";
  settings.database.publication_name = "outbox";
  settings.exactly_once = OneIn(2);
  settings.dead_letters = {.tolerate_errors = OneIn(2), .topic = "dead"};
  if (OneIn(2)) settings.heartbeat_interval = absl::ZeroDuration();
  for (uint64_t before_first_start = Below(6); before_first_start > 0; --before_first_start)
    Commit();
}

void World::Commit() {
  // A commit record may start exactly where the one before it ends.
  const Lsn commit_lsn = {database.wal_end().value + 8 * Below(3)};
  Transaction transaction = {{commit_lsn, ++commits, absl::ToUnixMicros(now)},
                             {commit_lsn.value + 8}};
  for (uint64_t left = OneIn(4) ? 0 : OneIn(8) ? 1 + Below(12) : 1; left > 0; --left) {
    const auto flaw = static_cast<OutboxRow::Flaw>(bad_events && OneIn(15) ? 1 + Below(3) : 0);
    transaction.rows.push_back({absl::StrCat("e", ++rows), absl::StrCat(Below(4)), flaw, OneIn(3)});
  }
  database.wal.push_back(std::move(transaction));
}

}  // namespace walpost::simulation

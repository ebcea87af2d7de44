// What signals do to a connector's snapshot jobs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"
#include "walpost/config/debezium_offset.h"
#include "walpost/feed/signal.h"
#include "walpost/position/snapshot_job.h"

namespace walpost {

struct SignalledJob {
  SnapshotJob job;                     // It may have no table.
  std::vector<std::string> requested;  // Its tables' names, and in their places those that follow.
  std::vector<std::string> unknown;    // The patterns that match no captured table.
};

// For execute-snapshot. Fails if a pattern cannot be matched, or the job is past the limits of
// HasRoomFor().
absl::StatusOr<SignalledJob> PlanSignalledJob(const Signal& signal, const Settings& settings,
                                              const Inventory& inventory, const Snapshots& queued);

// The jobs that finish Debezium's incremental snapshot. Its current table starts again.
std::vector<SnapshotJob> JobsOfTakeover(const DebeziumOffset& offset, const Inventory& inventory);

// What a signal has done to one job.
struct JobChange {
  std::string id;
  std::vector<uint32_t> tables;  // Those that are paused, resumed or stopped.
};

// For stop-snapshot, pause-snapshot and resume-snapshot, which concern only the incremental
// snapshots that signals asked for. A job with no table left is erased. Returns the changes that
// Debezium notifies of, which a stop is only if it includes the job's current table.
std::vector<JobChange> ControlJobs(const Signal& signal, const Inventory& inventory,
                                   Snapshots& snapshots);

}  // namespace walpost

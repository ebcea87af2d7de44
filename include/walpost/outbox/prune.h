#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/outbox/reconcile.h"
#include "walpost/outbox/resender.h"

namespace walpost {

struct PruneRequest {
  int64_t before_us = 0;
  size_t batch_rows = 0;
  bool act = false;  // Without it, the report says what would be done.
  ProgressListener progress;
};

struct PruneReport {
  int64_t removed_rows = 0;  // With those of the partitions.
  std::vector<std::string> dropped_partitions;
  FateCounts kept;
  std::vector<std::string> notes;
};

// Removes only row versions that were each shown to be confirmed.
absl::StatusOr<PruneReport> Prune(Outbox& outbox, const PruneRequest& request);

}  // namespace walpost

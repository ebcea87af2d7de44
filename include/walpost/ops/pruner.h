#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "walpost/feed/replay_feed.h"
#include "walpost/ops/reconcile.h"
#include "walpost/ops/relay_progress.h"
#include "walpost/ops/spill_sorter.h"
#include "walpost/ports/outbox_pruner.h"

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
  RowStateCounts kept;
  std::vector<std::string> notes;
};

// Decides which rows may go, and removes them. It removes only row versions that were each shown to
// be confirmed. Call one of the Find methods, and then Remove().
class Pruner {
 public:
  Pruner(const Clock& clock, OutboxPruner& database, std::vector<const PlannedTable*> tables,
         PruneRequest request)
      : clock_(clock),
        database_(database),
        tables_(std::move(tables)),
        request_(std::move(request)) {}

  // Under polling, by the marks in the rows.
  absl::Status FindPublished();
  // On the slot, by looking for each row on its topic.
  absl::Status FindDelivered(OutboxReader& reader, TopicScanner& scanner,
                             const RelayProgress& progress, const std::string& dead_letter_topic);

  absl::StatusOr<PruneReport> Remove();

 private:
  absl::Status Choose(const RowRef& row);
  const PlannedTable& TableOf(const RowRef& row) const;
  absl::Status DropOldPartitions(const PlannedTable& table);
  absl::Status DeleteRows(int64_t total);

  const Clock& clock_;
  OutboxPruner& database_;
  std::vector<const PlannedTable*> tables_;  // In the order of their indexes.
  PruneRequest request_;
  std::unique_ptr<SpillSorter<RowRef>> chosen_ = std::make_unique<SpillSorter<RowRef>>();
  std::map<uint32_t, RowSum> leaves_;  // Of the chosen rows, less the partitions that are dropped.
  PruneReport report_;
};

}  // namespace walpost

// What prune does to an outbox. One thread.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/ports/outbox_reader.h"

namespace walpost {

// What a polling relay has noted in a row.
enum class PollMark { kPending, kPublished, kDeadLettered };

// Enough to tell that a table holds the same row versions: a later one has a greater xmin.
struct RowSum {
  friend bool operator==(const RowSum&, const RowSum&) = default;

  int64_t rows = 0;
  uint64_t xmins = 0;
};

struct OldPartition {
  uint32_t oid = 0;
  std::string schema;
  std::string name;
  bool owned = false;
};

class OutboxPruner {
 public:
  virtual ~OutboxPruner() = default;

  virtual absl::Status ScanMarks(
      const OutboxTable& table, const TimeRange& range,
      absl::FunctionRef<absl::Status(const RowRef& row, PollMark mark)> visit) = 0;

  // The partitions that take a range of the time column which ends by `before_us`.
  virtual absl::StatusOr<std::vector<OldPartition>> FindOldPartitions(const OutboxTable& table,
                                                                      int64_t before_us) = 0;
  // Whether it is still a partition of `table`, and holds just the rows of `sum`.
  virtual absl::StatusOr<bool> HoldsOnly(const OutboxTable& table, const OldPartition& partition,
                                         const RowSum& sum) = 0;
  // The same under a lock, and drops it if so.
  virtual absl::StatusOr<bool> DropIfHoldsOnly(const OutboxTable& table,
                                               const OldPartition& partition,
                                               const RowSum& sum) = 0;

  // Deletes those of `rows` that are unchanged, and returns their number.
  virtual absl::StatusOr<int64_t> Delete(const OutboxTable& table,
                                         std::span<const RowRef> rows) = 0;
};

}  // namespace walpost

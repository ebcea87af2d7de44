#include "walpost/ops/sightings.h"

namespace walpost {
namespace {

bool HasRemoved(const PartitionPast& partition, const Wanted& row) {
  return partition.removed_until_ms != PartitionPast::kEarliestMs &&
         row.time_ms <= partition.removed_until_ms;
}

}  // namespace

bool MayHaveExpired(const Wanted& row, const std::vector<PartitionPast>& partitions) {
  if (partitions.empty()) return false;
  if (row.spread >= 0) return HasRemoved(partitions[row.spread % partitions.size()], row);
  return std::ranges::any_of(partitions, [&](const auto& one) { return HasRemoved(one, row); });
}

// A key's partition depends on their number, and Kafka does not say what that was when the row was
// sent. But a partition that has a record from before the row was there by then.
bool MayHaveExpiredElsewhere(const Wanted& row, const std::vector<PartitionPast>& partitions) {
  if (!row.keyed) return false;
  for (size_t count = partitions.size(); count > 0; --count) {
    if (HasRemoved(partitions[row.spread % count], row)) return true;
    if (partitions[count - 1].first_record_ms < row.time_ms) break;
  }
  return false;
}

}  // namespace walpost

#include "walpost/postgres/bulk_plan.h"

#include <algorithm>

namespace walpost {
namespace {

// Bulk reading saves the server a system call for each message, but has it read the WAL several
// times over. The two are even at about this much WAL for a message.
constexpr uint64_t kMostBytesPerMessage = 2048;
// Each range announces its tables anew, and the relay then looks each up.
constexpr uint64_t kMessagesPerRelation = 1000;
constexpr uint64_t kLeastJudgedBytes = 16 << 20;

// A pass takes two slots, and leaves this many for others.
constexpr int64_t kSlotsLeftFree = 2;
// The connector's slot frees no WAL during a pass.
constexpr absl::Duration kLongestPass = absl::Minutes(1);
constexpr uint64_t kLargestPassBytes = 1 << 30;

constexpr int64_t kUsualBacklogBytes = 16 << 20;
constexpr uint64_t kUsualRangeBytes = 32 << 20;
constexpr uint64_t kMostReadForRangeBytes = 512 << 20;

uint64_t Between(Lsn from, Lsn to) { return to > from ? to.value - from.value : 0; }

}  // namespace

absl::Duration BulkPlan::Scaled(absl::Duration usual, uint64_t backlog_bytes) {
  return std::min(usual, usual * static_cast<int64_t>(backlog_bytes) / kUsualBacklogBytes);
}

bool BulkPlan::IsDense(const Yield& yield) {
  return yield.messages * kMostBytesPerMessage >= yield.wal_bytes;
}

std::optional<Lsn> BulkPlan::NextEnd(const BulkRoom& room, absl::Time now) {
  const bool is_first = range_bytes_ == 0;
  if (is_first) start_ = room.from;
  // The first events wait for the first range, so it is small. Each range costs a reading of the
  // WAL from `restart`, so they grow with that distance, which keeps the sum of the costs linear.
  const uint64_t least_bytes = std::min(backlog_bytes_, kUsualRangeBytes) / 16 + 1;
  const uint64_t reread = Between(room.restart, room.from);
  range_bytes_ = std::max({std::min(4 * range_bytes_, kUsualRangeBytes), least_bytes, reread / 4});
  // A small rest is not worth a range of its own.
  const uint64_t behind = Between(room.from, room.limit);
  const Lsn end =
      behind < range_bytes_ + range_bytes_ / 4 ? room.limit : Lsn{room.from.value + range_bytes_};

  over_ |= behind < (is_first ? backlog_bytes_ : least_bytes) ||
           Between(start_, room.from) >= kLargestPassBytes || now - began_ >= kLongestPass;
  if (over_) return std::nullopt;
  // A transaction that commits in the range has begun after `restart`, so this bounds its size.
  over_ = futile_ =
      Between(room.restart, end) > kMostReadForRangeBytes ||
      room.free_slots < kSlotsLeftFree + (is_first ? 2 : 1) ||
      room.safe_wal_bytes.value_or(INT64_MAX) < static_cast<int64_t>(kLargestPassBytes);
  return over_ ? std::nullopt : std::optional(end);
}

void BulkPlan::RangeWasRead(const Yield& yield) {
  // A small range may lie within one transaction, and its tables weigh more than they will.
  if (yield.wal_bytes < kLeastJudgedBytes) return;
  Yield net = yield;
  net.messages -= std::min(net.messages, yield.relations * kMessagesPerRelation);
  if (!IsDense(net)) over_ = futile_ = true;
}

}  // namespace walpost

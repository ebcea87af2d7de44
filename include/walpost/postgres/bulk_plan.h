// When a backlog is worth reading in bulk, and in which ranges. No I/O.
// docs/internals/catching-up.md has the measurements behind the numbers.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "walpost/base/lsn.h"

namespace walpost {

// What a stretch of WAL has decoded to.
struct Yield {
  uint64_t wal_bytes = 0;
  uint64_t messages = 0;
  uint64_t relations = 0;  // The messages that announce a table.
};

// The state of the server before a range.
struct BulkRoom {
  Lsn from;     // Where the range would start.
  Lsn restart;  // Where the server would start to read the WAL for it.
  Lsn limit;    // The end of the WAL that may be sent.
  int64_t free_slots = 0;
  // How much more WAL may be written before the connector's slot is lost, if there is a limit.
  std::optional<int64_t> safe_wal_bytes = std::nullopt;
};

// For one pass, from leaving the stream to returning to it.
class BulkPlan {
 public:
  // `backlog_bytes` is walpost.bulk.backlog.bytes.
  BulkPlan(uint64_t backlog_bytes, absl::Time now) : backlog_bytes_(backlog_bytes), began_(now) {}

  // How much WAL the stream passes between two thoughts of leaving it.
  static uint64_t SampleBytes(uint64_t backlog_bytes) { return backlog_bytes / 64; }
  // A smaller backlog comes about sooner, so the waits before a pass shrink with it.
  static absl::Duration Scaled(absl::Duration usual, uint64_t backlog_bytes);
  // Whether so many messages for so much WAL come faster in bulk.
  static bool IsDense(const Yield& yield);

  // The end of the next range, or nothing if the stream is to take over. It then stays nothing.
  std::optional<Lsn> NextEnd(const BulkRoom& room, absl::Time now);
  void RangeWasRead(const Yield& yield);
  // Whether the pass ends for a cause that another one would meet too.
  bool was_futile() const { return futile_; }

 private:
  uint64_t backlog_bytes_;
  absl::Time began_;
  Lsn start_;
  uint64_t range_bytes_ = 0;
  bool over_ = false;
  bool futile_ = false;
};

}  // namespace walpost

#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/pgoutput/framing.h"
#include "walpost/postgres/bulk_plan.h"
#include "walpost/postgres/bulk_range.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// Gives the frames that the stream would have sent after one commit, from successive ranges. The
// server decodes the next range while this one is read. Nothing here moves the connector's slot.
// One thread.
class BulkPass {
 public:
  BulkPass(const DatabaseSettings& settings, const Clock& clock, Primary& primary,
           const pgoutput::CommitFrame& after);

  // Starts the first range, if the backlog is worth it. Otherwise the pass is over at once.
  void Start() { Fail(StartRange(settings_.slot_name)); }

  // A frame that has arrived, valid until the next call.
  std::optional<absl::string_view> NextFrame();
  // Whether NextFrame() may have a frame now, or the pass is over.
  bool Receive(absl::Duration timeout);
  // Frees the server's slots, files and snapshots if no frame has been asked for in a while.
  void EndIfUnread();

  bool is_over() const { return ranges_.empty(); }
  // Why it ended early, if it did.
  const absl::Status& failure() const { return failure_; }
  bool was_futile() const { return plan_.was_futile(); }
  bool has_given_frames() const { return has_given_frames_; }
  // Whether the last frame was within a transaction.
  bool in_transaction() const { return in_transaction_; }
  // All that commits before this has been given out.
  Lsn passed() const { return passed_; }
  uint64_t backlog_bytes() const { return backlog_bytes_; }

 private:
  absl::Status StartRange(const std::string& source_slot);
  absl::Status Advance();
  absl::StatusOr<std::optional<absl::string_view>> Take();
  absl::StatusOr<std::optional<absl::string_view>> EndRange();
  void Note(absl::string_view frame);
  void Fail(const absl::Status& status);

  const DatabaseSettings& settings_;
  const Clock& clock_;
  Primary& primary_;
  BulkPlan plan_;
  absl::Time began_;
  int64_t send_time_at_start_;
  int64_t send_time_;
  absl::Time last_read_;
  absl::Duration silence_;  // Spent waiting for the next row of a range that is decoded.
  Lsn passed_;
  Lsn range_start_;
  uint64_t backlog_bytes_ = 0;
  std::deque<std::unique_ptr<BulkRange>> ranges_;  // At most two.
  bool front_is_decoded_ = false;
  bool all_started_ = false;
  bool has_given_frames_ = false;
  bool in_transaction_ = false;
  size_t bytes_since_receive_ = 0;
  Yield yield_;
  CopyData data_;
  std::string keepalive_;
  absl::Status failure_;
};

}  // namespace walpost

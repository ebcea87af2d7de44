#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/engine/send_window.h"
#include "walpost/outbox/outbox.h"

namespace walpost {

// Is told how many of a job's events are done.
using ProgressListener = std::function<void(int64_t done, int64_t total)>;

struct ResendOptions {
  std::string topic;        // Empty: each record's own.
  std::string replay_mark;  // The value of the replay header. Empty: none.
  int64_t rate = 0;         // Events a second. Zero: no limit.
  ProgressListener progress;
};

// Sends events beside a running relay: its producer is its own and never transactional, so it
// fences nobody, and it stores no position. One thread.
class Resender {
 public:
  static absl::StatusOr<std::unique_ptr<Resender>> Open(const Parts& parts, ResendOptions options,
                                                        int64_t total);
  ~Resender();

  // An event that is bad in itself is logged and passed over. `records` may be its error.
  absl::Status Send(const std::string& id, const Output& records);
  // Empties a finished sorter.
  absl::Status SendRows(Outbox& outbox, SpillSorter<RowRef>& rows);
  // Waits for Kafka to confirm everything, and returns the number of events.
  absl::StatusOr<int64_t> Finish();

 private:
  Resender(const Parts& parts, ResendOptions options, int64_t total);

  absl::Status Pace();
  absl::Status Admit(const EncodedRecord& record);

  const Clock& clock_;
  Settings settings_;
  ResendOptions options_;
  int64_t total_;
  int64_t done_ = 0;
  int64_t sent_ = 0;
  absl::Time next_turn_ = absl::InfinitePast();
  std::vector<EncodedHeader> headers_;
  std::unique_ptr<KafkaSink> sink_;
  std::unique_ptr<SendWindow> courier_;
};

}  // namespace walpost

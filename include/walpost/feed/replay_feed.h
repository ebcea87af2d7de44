#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/engine/feed.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {

// On each record that `walpost replay` sends.
inline constexpr char kReplayHeader[] = "walpost.replay";

// Is told how many of a job's events are done.
using ProgressListener = std::function<void(int64_t done, int64_t total)>;

// Takes the events of a replay. An event whose `records` are an error cannot be sent, and that does
// not end the replay.
class ReplayOutput {
 public:
  virtual ~ReplayOutput() = default;

  // An event without records is left out.
  virtual absl::Status Send(const std::string& id, const Output& records) = 0;
  // More records for the last event that was not left out.
  virtual absl::Status Amend(const std::string& id, const Output& records) = 0;
  // Waits until Kafka has all that was sent.
  virtual absl::Status Confirm() = 0;
};

// What a replay sends: chosen rows, or dead letters.
class ReplaySource {
 public:
  virtual ~ReplaySource() = default;

  // Hands over the next events. It keeps nothing open in the database for more than `most_events`.
  virtual absl::StatusOr<Feed::Pumped> Pump(size_t most_events, ReplayOutput& out) = 0;
};

struct ReplayOptions {
  std::string topic;        // Empty: each record's own.
  std::string replay_mark;  // The value of the replay header. Empty: none.
  int64_t rate = 0;         // Events a second. Zero: no limit.
  int64_t total = 0;        // The events to expect, for `progress`.
  ProgressListener progress;
};

// Sends events again, beside a running relay, in one session. Its producer is never transactional,
// so it fences nobody. It stores no position, and passes over a bad event instead of holding, since
// the hold of a connector is the relay's.
class ReplayFeed : public Feed, private ReplayOutput {
 public:
  ReplayFeed(const Clock& clock, ReplaySource& source, ReplayOptions options)
      : clock_(clock), source_(source), options_(std::move(options)) {}

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override;
  absl::Status Finish(absl::Status cause) override;

  // The events that Kafka is known to have.
  int64_t confirmed() const { return confirmed_; }

 private:
  absl::Status Send(const std::string& id, const Output& records) override;
  absl::Status Amend(const std::string& id, const Output& records) override;
  absl::Status Confirm() override;

  absl::Status Pace();
  absl::Status SendRecord(EncodedRecord record);

  const Clock& clock_;
  ReplaySource& source_;
  ReplayOptions options_;
  Session* session_ = nullptr;
  int64_t taken_ = 0;
  int64_t bad_ = 0;
  int64_t confirmed_ = 0;
  bool last_is_bad_ = false;
  absl::Time next_turn_ = absl::InfinitePast();
  std::vector<EncodedHeader> headers_;
};

}  // namespace walpost

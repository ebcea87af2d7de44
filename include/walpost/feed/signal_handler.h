#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walpost/feed/notifier.h"
#include "walpost/feed/signal.h"
#include "walpost/feed/snapshot_queue.h"
#include "walpost/ports/signal_channel.h"
#include "walpost/position/xid_snapshot.h"

namespace walpost {

// Acts on the signals of one session, whose channels it keeps open. A signal that is malformed or
// past a limit is logged, and is never an error. One thread.
//
// A signal's effect and the place after it in its channel must reach the same position, or it would
// act twice or not at all. So all that can fail comes before that effect, or after that place.
class SignalHandler {
 public:
  struct Received {
    Signal signal;
    std::string place;
  };

  SignalHandler(const SnapshotContext& context, SnapshotQueue& queue, Notifier& notifier,
                std::span<SignalChannel* const> channels);
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler();

  // For a row that was inserted into the signal table. Call the first before its change is
  // delivered, and the second right after the cursor has passed it.
  absl::StatusOr<std::optional<Received>> ReadRow(const Table& table, std::span<const Cell> row);
  absl::Status ActOnRow(const Received& received);

  // Acts on what has arrived by the other channels, and stores the position if anything has.
  absl::Status Poll(StreamPlace& stream);

  // For a session that is held at a row, and so reads no channel: whether a signal has come since,
  // which the next session would act on first.
  bool IsSignalWaiting();

 private:
  bool HasNewSignalRow();
  void Act(const Received& received);
  void Execute(const Received& received);

  SnapshotContext context_;
  SnapshotQueue& queue_;
  Notifier& notifier_;
  std::span<SignalChannel* const> channels_;
  std::optional<XidSnapshot> jobs_began_;  // A moment before the first row of the jobs at hand.
  absl::Time next_table_look_ = absl::InfinitePast();
};

}  // namespace walpost

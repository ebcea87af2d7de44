#pragma once

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "walpost/relay/courier.h"
#include "walpost/relay/dispatcher.h"
#include "walpost/relay/survey.h"

namespace walpost {

// What one session leaves for the next, in the same process.
struct Carryover {
  Refusals refusals;
  bool streamed = false;        // The last session got as far as delivering.
  bool snapshot_next = false;   // Open the producer for a snapshot.
  bool snapshot_taken = false;  // For snapshot.mode=always, which means once per process.
};

// One connection to the database and one producer: takes the slot, reads and checks the position,
// takes a snapshot if one is due, and streams. After any failure a new session starts from what is
// stored, so there is a single way to recover. One thread.
class Session {
 public:
  Session(const Parts& parts, Carryover& carryover)
      : parts_(parts), carryover_(carryover), courier_(parts) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // OK when a snapshot-only connector is done, Cancelled after a stop request, and Aborted or
  // AlreadyExists if a new session should follow at once.
  absl::Status Run();

 private:
  absl::Status TakeSlot();
  absl::StatusOr<StartupState> Locate();
  absl::StatusOr<Position> Prepare(const StartupState& survey);
  absl::Status CreateSlot(Position& position);
  absl::Status TakeSnapshot(const Position& position);
  absl::Status RunSnapshotOnly();
  absl::Status Stop();

  Parts parts_;
  Carryover& carryover_;
  Courier courier_;
  bool holds_slot_ = false;
  Lsn slot_position_;
  std::unique_ptr<Snapshot> snapshot_;
};

}  // namespace walpost

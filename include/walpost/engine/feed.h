#pragma once

#include "absl/status/statusor.h"
#include "walpost/position/position.h"

namespace walpost {

struct Session;

// Where events come from: the WAL, a snapshot, a polled table or a replay. A feed knows nothing of
// Kafka, and the engine nothing of PostgreSQL. The feed outlives its sessions, and each of those is
// Start(), Pump() until that is done or fails, then Finish(). Classify() of an error says what the
// engine does next. One thread.
class Feed {
 public:
  enum class Pumped { kMore, kDone };

  virtual ~Feed() = default;

  // Connects, waits until no other relay delivers, and opens the session's producer. The session
  // lives until Finish() returns.
  virtual absl::Status Start(Session& session) = 0;
  // A bounded amount of work: hands events to the session's dispatcher, and cursors to its
  // checkpointer.
  virtual absl::StatusOr<Pumped> Pump() = 0;
  // Called after every Start(), with what ended the session: OK if the feed was done. Settles what
  // can still be settled, lets go of the database, and returns the session's outcome.
  virtual absl::Status Finish(absl::Status cause) = 0;
  // Between two calls of Pump(): whether a new session would go on at once from where this one is.
  virtual bool IsCheapToRestart() const { return false; }

  // The engine makes the calls below from inside the feed's own calls to the session.

  // Every few seconds once Start() has succeeded, also while delivery waits for Kafka. An error
  // ends the session at the next boundary between events; what was sent until then is still
  // confirmed.
  virtual absl::Status Maintain() { return absl::OkStatus(); }
  // A checkpoint is being made. A feed that takes snapshots says how far they have come.
  virtual void NoteProgress(Snapshots& /*snapshots*/) {}
  // `position` is about to be stored. The feed may add to it, and may append journal entries to the
  // checkpointer, which go first. After an error no position is stored any more.
  virtual absl::Status BeforeStore(Position& /*position*/) { return absl::OkStatus(); }
  // Kafka has this position, and all the events before it.
  virtual void Confirmed(const Position& /*position*/) {}
  // What comes next may abort the open transaction. A feed that can resume just before the event in
  // hand stores that position now; for any other, an abort costs the session.
  virtual absl::Status CheckpointBeforeEvent() { return absl::OkStatus(); }
  // The stream is about to hold at `event`, perhaps for hours, and all before it is confirmed.
  virtual absl::Status OnHold(const HeldEvent& /*event*/) { return absl::OkStatus(); }
  // The event in hand went to the dead-letter topic instead of its own.
  virtual void OnDeadLetter(const HeldEvent& /*event*/) {}
};

}  // namespace walpost

#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/engine/feed.h"
#include "walpost/engine/send_window.h"

namespace walpost {

// Decides when the position is stored. The order is always the same: Kafka confirms the records,
// then it confirms the position, and only then is the feed told, which lets the database give the
// events up. Under exactly-once the position commits with the records. One thread.
class Checkpointer {
 public:
  Checkpointer(const Clock& clock, SendWindow& window, Feed& feed, std::string position_topic)
      : clock_(clock), window_(window), feed_(feed), topic_(std::move(position_topic)) {}

  // Takes `position` as stored already.
  void Resume(const Position& position);
  // Stores `position` after all that was sent, and waits.
  absl::Status Store(Position position);
  // Sends another entry of the position topic, ahead of the next position.
  absl::Status Append(const JournalEntry& entry);

  // Call often, between events. `cursor` covers all of the stream that was sent, and is stored
  // when that is due, with the feed's snapshots.
  absl::Status Tick(const Cursor& cursor, bool caught_up);
  // The same at once, and waits.
  absl::Status Checkpoint(const Cursor& cursor);

  const Position& stored() const { return stored_; }
  // Whether a position with a later cursor was stored since Resume().
  bool advanced() const { return stored_.cursor != resumed_at_; }

 private:
  struct PendingStore {
    Ticket ticket;
    Position position;
  };

  absl::Status BeginStore(Position position);
  void NoteIfStored();
  FeedProgress Describe(const Cursor& cursor);
  void Mark(FeedProgress checkpoint);

  const Clock& clock_;
  SendWindow& window_;
  Feed& feed_;
  std::string topic_;
  Position stored_;
  Cursor resumed_at_;
  std::optional<PendingStore> storing_;
  uint64_t records_marked_ = 0;
  absl::Time last_mark_ = absl::InfinitePast();
  absl::Time next_probe_ = absl::InfiniteFuture();
};

}  // namespace walpost

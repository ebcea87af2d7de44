#include "walpost/engine/checkpointer.h"

#include <utility>

#include "walpost/base/status.h"

namespace walpost {
namespace {

// How often the position is stored. A crash repeats at most this much under at-least-once.
constexpr absl::Duration kBusyInterval = absl::Milliseconds(250);
constexpr absl::Duration kIdleInterval = absl::Seconds(1);
// Under exactly-once consumers wait for the commit, so it comes sooner when there is time for it.
constexpr absl::Duration kCaughtUpCommitInterval = absl::Milliseconds(20);
// With nothing to send, the position is stored again, or brokers that are gone would go unnoticed.
constexpr absl::Duration kProbeInterval = absl::Seconds(15);

}  // namespace

void Checkpointer::Resume(const Position& position) {
  stored_ = position;
  resumed_at_ = position.cursor;
  next_probe_ = clock_.Now() + kProbeInterval;
}

absl::Status Checkpointer::Tick(const Cursor& cursor, bool caught_up) {
  RETURN_IF_ERROR(window_.Wait(absl::ZeroDuration()));
  NoteIfStored();
  const absl::Time now = clock_.Now();
  const bool sent = window_.records_sent() != records_marked_;
  const absl::Duration interval = !sent                                  ? kIdleInterval
                                  : window_.transactional() && caught_up ? kCaughtUpCommitInterval
                                                                         : kBusyInterval;
  if (now >= last_mark_ + interval) {
    FeedProgress checkpoint = Describe(cursor);
    if (sent || !stored_.IsAt(checkpoint)) {
      // A transaction must hold exactly the records before its position, so sending has to pause.
      if (window_.transactional()) return Checkpoint(cursor);
      Mark(std::move(checkpoint));
    }
  }
  // Without transactions sending goes on, and a marked checkpoint is stored once Kafka has caught
  // up with it. One store at a time is enough, since the next takes the newest that is safe.
  if (storing_) return absl::OkStatus();
  if (std::optional<FeedProgress> safe = window_.ledger().TakeSafe();
      safe && !stored_.IsAt(*safe)) {
    return BeginStore(stored_.AdvancedTo(*std::move(safe)));
  }
  return window_.idle() && now >= next_probe_ ? Store(stored_) : absl::OkStatus();
}

absl::Status Checkpointer::Checkpoint(const Cursor& cursor) {
  FeedProgress checkpoint = Describe(cursor);
  Mark(checkpoint);
  RETURN_IF_ERROR(window_.Drain());
  NoteIfStored();
  if (window_.uncommitted() || !stored_.IsAt(checkpoint))
    RETURN_IF_ERROR(Store(stored_.AdvancedTo(std::move(checkpoint))));
  last_mark_ = clock_.Now();
  return absl::OkStatus();
}

absl::Status Checkpointer::Store(Position position) {
  // Even inside a transaction the position goes last: if the transaction is ever torn, events are
  // then repeated, not lost.
  RETURN_IF_ERROR(window_.Drain());
  NoteIfStored();
  RETURN_IF_ERROR(BeginStore(std::move(position)));
  RETURN_IF_ERROR(window_.Commit());
  NoteIfStored();
  return absl::OkStatus();
}

absl::Status Checkpointer::Append(const JournalEntry& entry) {
  const EncodedRecord record = entry.ToRecord(topic_);
  RETURN_IF_ERROR(
      window_.Fail(Annotate(window_.Admit(record).status(), "cannot store the position")));
  return window_.Send(record, {RecordTag::Kind::kJournal});
}

absl::Status Checkpointer::BeginStore(Position position) {
  RETURN_IF_ERROR(window_.Fail(feed_.BeforeStore(position)));
  next_probe_ = clock_.Now() + kProbeInterval;
  const Ticket ticket = window_.ledger().next_ticket();
  RETURN_IF_ERROR(Append(PositionEntry(position)));
  storing_ = {ticket, std::move(position)};
  return absl::OkStatus();
}

void Checkpointer::NoteIfStored() {
  if (!storing_ || window_.uncommitted() || !window_.ledger().IsConfirmed(storing_->ticket)) return;
  stored_ = std::move(storing_->position);
  storing_.reset();
  feed_.Confirmed(stored_);
}

FeedProgress Checkpointer::Describe(const Cursor& cursor) {
  FeedProgress checkpoint = {cursor, stored_.snapshots};
  feed_.NoteProgress(checkpoint.snapshots);
  return checkpoint;
}

void Checkpointer::Mark(FeedProgress checkpoint) {
  window_.ledger().Mark(std::move(checkpoint));
  last_mark_ = clock_.Now();
  records_marked_ = window_.records_sent();
}

}  // namespace walpost

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "walpost/ports/record_sink.h"
#include "walpost/position/event_ref.h"
#include "walpost/position/position.h"

namespace walpost {

// What a record is for.
struct RecordTag {
  enum class Kind : uint8_t { kEvent, kHeartbeat, kNotification, kDeadLetter, kReplay, kJournal };

  static RecordTag Of(EventRef event) { return {Kind::kEvent, event}; }
  friend auto operator<=>(const RecordTag&, const RecordTag&) = default;

  Kind kind = Kind::kEvent;
  EventRef event;  // For kEvent.
};

// Decides how far the source may be acknowledged. No I/O, no clock, one thread.
class Ledger {
 public:
  // The ticket that the next Issue() takes. A record's delivery report returns its ticket.
  Ticket next_ticket() const { return Ticket{first_ticket_ + entries_.size()}; }
  void Issue(size_t size_bytes, RecordTag tag);

  // `checkpoint` becomes safe once every ticket issued so far is confirmed.
  void Mark(FeedProgress checkpoint);

  // Order does not matter. The ticket must be issued and not yet confirmed.
  void Confirm(Ticket ticket);

  bool IsConfirmed(Ticket ticket) const;
  // Of a ticket that is not yet confirmed.
  RecordTag TagOf(Ticket ticket) const;

  // The newest checkpoint that has become safe since the last call.
  std::optional<FeedProgress> TakeSafe() { return std::exchange(safe_, std::nullopt); }
  bool empty() const { return entries_.empty(); }

  // Counts from the oldest unconfirmed ticket on, so one slow partition cannot grow the ledger.
  size_t pending_bytes() const { return pending_bytes_; }
  size_t pending_records() const { return entries_.size(); }

 private:
  struct Entry {
    EventRef event;
    uint32_t size_bytes;
    RecordTag::Kind kind;
    bool confirmed;
  };
  struct Marked {
    Ticket after_all_before;
    FeedProgress checkpoint;
  };

  size_t IndexOf(Ticket ticket) const;
  void ReleaseCheckpoints();

  uint64_t first_ticket_ = 0;
  std::deque<Entry> entries_;
  std::deque<Marked> checkpoints_;
  size_t pending_bytes_ = 0;
  std::optional<FeedProgress> safe_;
};

}  // namespace walpost

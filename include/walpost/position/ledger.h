#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "walpost/position/event_ref.h"
#include "walpost/position/position.h"

namespace walpost {

enum class Ticket : uint64_t {};

// Decides how far the source may be acknowledged. No I/O, no clock, one thread.
class Ledger {
 public:
  // The ticket that the next Issue() takes. A record's delivery report returns its ticket.
  Ticket next_ticket() const { return Ticket{first_ticket_ + entries_.size()}; }
  void Issue(size_t size_bytes, EventRef event);

  // `cursor` becomes safe once every ticket issued so far is confirmed.
  void Mark(const Cursor& cursor);

  // Order does not matter. The ticket must be issued and not yet confirmed.
  void Confirm(Ticket ticket);

  // The event of a ticket that is not yet confirmed.
  EventRef EventOf(Ticket ticket) const;

  const std::optional<Cursor>& safe_cursor() const { return safe_cursor_; }
  bool empty() const { return entries_.empty(); }

  // Counts from the oldest unconfirmed ticket on, so one slow partition cannot grow the ledger.
  size_t pending_bytes() const { return pending_bytes_; }
  size_t pending_records() const { return entries_.size(); }

 private:
  struct Entry {
    EventRef event;
    uint32_t size_bytes;
    bool confirmed;
  };
  struct Checkpoint {
    Ticket after_all_before;
    Cursor cursor;
  };

  size_t IndexOf(Ticket ticket) const;
  void ReleaseCheckpoints();

  uint64_t first_ticket_ = 0;
  std::deque<Entry> entries_;
  std::deque<Checkpoint> checkpoints_;
  size_t pending_bytes_ = 0;
  std::optional<Cursor> safe_cursor_;
};

}  // namespace walpost

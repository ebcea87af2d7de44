#include "walpost/position/ledger.h"

#include "walpost/base/status.h"

namespace walpost {

void Ledger::Issue(size_t size_bytes, EventRef event) {
  entries_.push_back({event, static_cast<uint32_t>(size_bytes), /*confirmed=*/false});
  pending_bytes_ += entries_.back().size_bytes;
}

void Ledger::Mark(const Cursor& cursor) {
  if (!checkpoints_.empty() && checkpoints_.back().after_all_before == next_ticket()) {
    checkpoints_.pop_back();
  }
  checkpoints_.push_back({next_ticket(), cursor});
  ReleaseCheckpoints();
}

void Ledger::Confirm(Ticket ticket) {
  entries_[IndexOf(ticket)].confirmed = true;
  while (!entries_.empty() && entries_.front().confirmed) {
    pending_bytes_ -= entries_.front().size_bytes;
    entries_.pop_front();
    ++first_ticket_;
  }
  ReleaseCheckpoints();
}

EventRef Ledger::EventOf(Ticket ticket) const { return entries_[IndexOf(ticket)].event; }

size_t Ledger::IndexOf(Ticket ticket) const {
  const size_t index = static_cast<uint64_t>(ticket) - first_ticket_;
  CHECK(index < entries_.size());
  return index;
}

void Ledger::ReleaseCheckpoints() {
  while (!checkpoints_.empty() && checkpoints_.front().after_all_before <= Ticket{first_ticket_}) {
    safe_cursor_ = checkpoints_.front().cursor;
    checkpoints_.pop_front();
  }
}

}  // namespace walpost

#include "walpost/engine/ledger.h"

#include "walpost/base/status.h"

namespace walpost {

void Ledger::Issue(size_t size_bytes, RecordTag tag) {
  entries_.push_back({tag.event, static_cast<uint32_t>(size_bytes), tag.kind, /*confirmed=*/false});
  pending_bytes_ += entries_.back().size_bytes;
}

void Ledger::Mark(FeedProgress checkpoint) {
  if (!checkpoints_.empty() && checkpoints_.back().after_all_before == next_ticket()) {
    checkpoints_.pop_back();
  }
  checkpoints_.push_back({next_ticket(), std::move(checkpoint)});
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

bool Ledger::IsConfirmed(Ticket ticket) const {
  return ticket < Ticket{first_ticket_} || entries_[IndexOf(ticket)].confirmed;
}

RecordTag Ledger::TagOf(Ticket ticket) const {
  const Entry& entry = entries_[IndexOf(ticket)];
  return {entry.kind, entry.event};
}

size_t Ledger::IndexOf(Ticket ticket) const {
  const size_t index = static_cast<uint64_t>(ticket) - first_ticket_;
  CHECK(index < entries_.size());
  return index;
}

void Ledger::ReleaseCheckpoints() {
  while (!checkpoints_.empty() && checkpoints_.front().after_all_before <= Ticket{first_ticket_}) {
    safe_ = std::move(checkpoints_.front().checkpoint);
    checkpoints_.pop_front();
  }
}

}  // namespace walpost

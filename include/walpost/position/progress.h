#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "walpost/base/lsn.h"
#include "walpost/position/event_ref.h"
#include "walpost/position/position.h"

namespace walpost {

// Follows a stream that starts at the slot's own position, which may be behind the stored one. It
// says which changes are new, and checks that the repeated ones are the history that was delivered.
// A DataLoss error means that they are not, as after a restore. No I/O, one thread.
class Progress {
 public:
  Progress(const Cursor& stored, Lsn slot_position);

  // The server leaves out the commits before `lsn`. An error unless they were all delivered.
  absl::Status LeftOutBefore(Lsn lsn);

  void Begin(const Witness& transaction);

  // Steps to the open transaction's next change.
  absl::Status NextChange();
  EventRef change() const { return EventRef::InStream(open_.commit_lsn, change_number_); }
  bool change_is_new() const { return change_number_ > repeated_changes_; }
  // Whether nothing of the open transaction is done, not even the marker of its beginning.
  bool is_unseen() const { return open_ != cursor_.last; }
  void BeginDone() {
    cursor_.last = open_;
    cursor_.changes_done = 0;
  }
  // Call when all of a new change's records are sent.
  void ChangeDone() { cursor_.changes_done = change_number_; }

  // Ends the open transaction, or passes WAL between transactions. Inside a transaction the
  // server's own position says nothing of what has arrived, so Pass() ignores it.
  absl::Status Commit(Lsn end_lsn);
  absl::Status Pass(Lsn lsn);

  bool in_transaction() const { return in_transaction_; }
  uint64_t changes_seen() const { return change_number_; }
  // Whether the open transaction was delivered whole before.
  bool transaction_is_repeated() const { return open_.commit_lsn < cursor_.lsn; }

  // Safe once everything sent so far is confirmed.
  const Cursor& cursor() const { return cursor_; }
  // Never acknowledge past this: what lies beyond is not yet checked.
  Lsn checked_through() const { return checked_through_; }

 private:
  absl::Status CheckTransaction();
  absl::Status WitnessMissing() const;

  Cursor cursor_;
  Lsn checked_through_;
  bool witness_expected_;
  bool in_transaction_ = false;
  Witness open_;
  uint64_t change_number_ = 0;
  uint64_t repeated_changes_ = 0;
};

}  // namespace walpost

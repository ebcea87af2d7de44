#include "walpost/position/progress.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {

Progress::Progress(const Cursor& stored, Lsn slot_position)
    : cursor_(stored),
      checked_through_(slot_position),
      witness_expected_(stored.last.xid != 0 && stored.last.commit_lsn >= slot_position) {}

absl::Status Progress::LeftOutBefore(Lsn lsn) {
  if (lsn > cursor_.lsn) {
    return absl::DataLossError(absl::StrCat(
        "PostgreSQL leaves out what was committed from ", cursor_.lsn.ToString(), " to at least ",
        lsn.ToString(),
        ", because the slot has no consistent point by then: it was copied from another server"));
  }
  if (cursor_.last.commit_lsn < lsn) witness_expected_ = false;
  return absl::OkStatus();
}

void Progress::Begin(const Witness& transaction) {
  in_transaction_ = true;
  open_ = transaction;
  change_number_ = 0;
}

absl::Status Progress::NextChange() {
  // Only transactions with a change count, since some versions also send the empty ones.
  return ++change_number_ == 1 ? CheckTransaction() : absl::OkStatus();
}

absl::Status Progress::CheckTransaction() {
  const bool is_witness = open_ == cursor_.last;
  if (is_witness) witness_expected_ = false;
  if (open_.commit_lsn >= cursor_.last.commit_lsn && !is_witness) {
    if (witness_expected_) return WitnessMissing();
    if (transaction_is_repeated()) {
      return absl::DataLossError(absl::StrCat("the database was restored: transaction ", open_.xid,
                                              " commits at ", open_.commit_lsn.ToString(),
                                              ", in WAL that held nothing when it was first read"));
    }
  }
  repeated_changes_ = transaction_is_repeated() ? std::numeric_limits<uint64_t>::max()
                      : is_witness              ? cursor_.changes_done
                                                : 0;
  return absl::OkStatus();
}

absl::Status Progress::Commit(Lsn end_lsn) {
  in_transaction_ = false;
  return Pass(end_lsn);
}

absl::Status Progress::Pass(Lsn lsn) {
  if (in_transaction_) return absl::OkStatus();
  if (witness_expected_ && lsn > cursor_.last.commit_lsn) return WitnessMissing();
  // Until the witness shows up, the transactions that are dropped as repeats may be new ones.
  if (!witness_expected_) checked_through_ = std::max(checked_through_, lsn);
  cursor_.lsn = std::max(cursor_.lsn, lsn);
  if (!cursor_.is_partial()) cursor_.changes_done = 0;
  return absl::OkStatus();
}

absl::Status Progress::WitnessMissing() const {
  return absl::DataLossError(
      absl::StrCat("the database was restored: transaction ", cursor_.last.xid, ", delivered from ",
                   cursor_.last.commit_lsn.ToString(), ", is no longer in its WAL"));
}

}  // namespace walpost

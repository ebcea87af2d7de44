#include "walpost/ops/key_join.h"

#include <algorithm>

#include "walpost/base/status.h"

namespace walpost {
namespace {

// Of those that share a key.
constexpr size_t kMostComparedRows = 100;

// A truncate is on one partition, and the rows that it ends are on all. It locks its table, so the
// WAL has each change of the table either before it or after it.
bool ComesBefore(const KeyedRecord& a, const KeyedRecord& b) {
  if (a.partition == b.partition && (a.lsn == 0 || b.lsn == 0)) return a.offset < b.offset;
  return a.lsn != 0 && b.lsn != 0 ? a.lsn < b.lsn : a.time_ms < b.time_ms;
}

}  // namespace

void KeyJoin::AddTruncate(const KeyedRecord& truncate) {
  const auto keep_later = [&](std::optional<KeyedRecord>& kept) {
    if (!kept || ComesBefore(*kept, truncate)) kept = truncate;
  };
  Truncates& truncates = truncates_[{truncate.topic, truncate.origin}];
  keep_later(truncates.latest);
  if (!truncate.concurrent) keep_later(truncates.settled);
}

bool KeyJoin::IsTruncated(const KeyedRecord& record, bool settled_only) const {
  const auto found = truncates_.find({record.topic, record.origin});
  if (found == truncates_.end()) return false;
  const std::optional<KeyedRecord>& truncate =
      settled_only ? found->second.settled : found->second.latest;
  return truncate && ComesBefore(record, *truncate);
}

// The key's rows with what a consumer has after `outcome.record`.
KeyState KeyJoin::Compare(KeyOutcome& outcome, LayoutOfTable layout_of, bool is_last) const {
  // A concurrent truncate may have come before the rows were read, or after.
  if (!outcome.record || outcome.record->deletes ||
      IsTruncated(*outcome.record, /*settled_only=*/outcome.rows > 0))
    return outcome.rows == 0 ? KeyState::kMatching : KeyState::kMissing;
  if (outcome.rows == 0) return KeyState::kSurplus;
  KeyState best = KeyState::kStale;
  for (size_t i = 0; i < key_rows_.size(); ++i) {
    const KeyedRow& row = key_rows_[i];
    if (row.unsendable) continue;
    if (details_ == nullptr) {
      if (row.content == outcome.record->content) return KeyState::kMatching;
      continue;
    }
    best = std::max(best, CompareFields(layout_of(row.table), row_details_[i].fields,
                                        row.version.predates_columns, applied_.fields,
                                        is_last && i == 0 ? &outcome.differences : nullptr));
  }
  return best;
}

absl::Status KeyJoin::TakeRows(KeyOutcome& outcome) {
  key_rows_.clear();
  while (rows_.front() != nullptr && rows_.front()->key == outcome.key) {
    const KeyedRow& row = *rows_.front();
    if (++outcome.rows == 1 || row.unsendable) outcome.row = row;
    if (key_rows_.size() < kMostComparedRows) {
      key_rows_.push_back(row);
      if (details_ != nullptr) {
        row_details_.resize(std::max(row_details_.size(), key_rows_.size()));
        RETURN_IF_ERROR(details_->Read(row.content, row_details_[key_rows_.size() - 1]));
      }
    }
    RETURN_IF_ERROR(rows_.Pop());
  }
  return absl::OkStatus();
}

// Applies the key's records on the next partition that has some.
absl::StatusOr<KeyOutcome> KeyJoin::TakePartition(KeyOutcome outcome, LayoutOfTable layout_of) {
  const int32_t partition = records_.front()->partition;
  KeyState best_earlier = KeyState::kMissing;
  for (const KeyedRecord* next = records_.front();
       next != nullptr && next->key == outcome.key && next->partition == partition;
       next = records_.front()) {
    if (next->concurrent)
      best_earlier = std::max(best_earlier, Compare(outcome, layout_of, /*is_last=*/false));
    if (details_ != nullptr && outcome.row && !next->deletes) {
      RETURN_IF_ERROR(details_->Read(next->content, next_));
      if (outcome.record && !outcome.record->deletes)
        CarryUnchanged(layout_of(outcome.row->table), applied_.fields, next_.fields);
      std::swap(applied_, next_);
    }
    outcome.record = *next;
    RETURN_IF_ERROR(records_.Pop());
  }
  outcome.state = Compare(outcome, layout_of, /*is_last=*/true);
  if (IsInOrder(best_earlier)) outcome.state = std::max(outcome.state, best_earlier);
  return outcome;
}

absl::Status KeyJoin::Run(LayoutOfTable layout_of, Visitor visit) {
  RETURN_IF_ERROR(rows_.Finish());
  RETURN_IF_ERROR(records_.Finish());
  while (rows_.front() != nullptr || records_.front() != nullptr) {
    KeyOutcome bare;
    bare.key = std::min(rows_.front() != nullptr ? rows_.front()->key : ~uint64_t{0},
                        records_.front() != nullptr ? records_.front()->key : ~uint64_t{0});
    bare.state = KeyState::kMissing;
    RETURN_IF_ERROR(TakeRows(bare));
    KeyOutcome outcome = bare;
    // A key is on several partitions if their number has changed. Only the clock orders those.
    while (records_.front() != nullptr && records_.front()->key == bare.key) {
      ASSIGN_OR_RETURN(KeyOutcome other, TakePartition(bare, layout_of));
      if (!outcome.record || (other.record && outcome.record->time_ms <= other.record->time_ms))
        outcome = std::move(other);
    }
    if (outcome.row && outcome.row->unsendable) outcome.state = KeyState::kUnsendable;
    RETURN_IF_ERROR(visit(outcome));
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/ops/guarded_replay.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/ports/record_sink.h"

namespace walpost {
namespace {

constexpr size_t kLargestGuardedBatchBytes = 4 << 20;
constexpr int kMostPutBacks = 20;

uint64_t HashWhole(const EncodedRecord& record) {
  uint64_t hash = HashBytes(record.value);
  for (const auto& [name, value] : record.headers)
    hash = FoldHash(FoldHash(hash, HashBytes(name)), HashBytes(value));
  return hash;
}

}  // namespace

absl::StatusOr<Feed::Pumped> GuardedReplay::Pump(size_t most_events, ReplayOutput& out) {
  out_ = &out;
  ASSIGN_OR_RETURN(const Feed::Pumped pumped, source_.Pump(most_events, *this));
  RETURN_IF_ERROR(Flush());
  return pumped;
}

absl::StatusOr<uint64_t> GuardedReplay::KeyOf(const EncodedRecord& record) {
  reader_.Reset();
  ASSIGN_OR_RETURN(const NullableBytes key, reader_.Key(record));
  return FoldHash(HashBytes(record.topic), HashBytes(key));
}

EncodedRecord GuardedReplay::Copy(const EncodedRecord& record) {
  const auto copy = [&](NullableBytes bytes) {
    return bytes ? NullableBytes(memory_.Copy(*bytes)) : std::nullopt;
  };
  const std::span<EncodedHeader> headers = memory_.Allocate<EncodedHeader>(record.headers.size());
  std::ranges::transform(record.headers, headers.begin(), [&](const EncodedHeader& header) {
    return EncodedHeader{memory_.Copy(header.name), copy(header.value)};
  });
  batch_bytes_ += WireBytes(record);
  return {memory_.Copy(record.topic), record.partition,   record.timestamp_ms,
          copy(record.key),           copy(record.value), headers};
}

absl::Status GuardedReplay::Send(const std::string& id, const Output& records) {
  if (!records.ok() || records->empty() || !records->front().key ||
      !offsets_.contains(std::string(records->front().topic)))
    return out_->Send(id, records);
  ASSIGN_OR_RETURN(const uint64_t key, KeyOf(records->front()));
  Event& event = batch_.emplace_back(Event{id, key, {}});
  for (const EncodedRecord& record : *records) event.records.push_back(Copy(record));
  return batch_bytes_ < kLargestGuardedBatchBytes ? absl::OkStatus() : Flush();
}

absl::Status GuardedReplay::Amend(const std::string& /*id*/, const Output& /*records*/) {
  return absl::InternalError("a repair must hand over each event whole");
}

absl::Status GuardedReplay::ReadNewRecords() {
  const auto note = [&](const EncodedRecord& record, int64_t /*offset*/) -> absl::Status {
    ASSIGN_OR_RETURN(const uint64_t key, KeyOf(record));
    const auto found = watches_.find(key);
    if (found == watches_.end()) {
      changed_.Add(key);
      return absl::OkStatus();
    }
    Watch& watch = found->second;
    if (const auto own = std::ranges::find(watch.unseen, HashWhole(record));
        own != watch.unseen.end()) {
      watch.unseen.erase(own);
      return absl::OkStatus();
    }
    changed_.Add(key);
    watch.newer.push_back(Copy(record));
    // A later record does not undo an overtaking repair, as it may lack an unchanged TOAST value.
    // It does stand for all that were put back before it.
    watch.overtaken = !watch.unseen.empty() || (watch.overtaken && !watch.put_back);
    return absl::OkStatus();
  };
  std::set<absl::string_view> topics;
  for (const Event& event : batch_) topics.insert(event.records.front().topic);
  for (const absl::string_view topic : topics) {
    const std::string name(topic);
    const absl::Status status = scanner_.ReadOn(name, offsets_[name], note);
    if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status GuardedReplay::Flush() {
  RETURN_IF_ERROR(ReadNewRecords());
  for (const Event& event : batch_) {
    if (changed_.MayHave(event.key)) {
      ++left_out_;
      continue;
    }
    for (const EncodedRecord& record : event.records)
      watches_[event.key].unseen.push_back(HashWhole(record));
    RETURN_IF_ERROR(out_->Send(event.id, std::span<const EncodedRecord>(event.records)));
  }
  constexpr char kUnchecked[] = "a repair may have overtaken a newer record, so run verify again";
  bool has_sent = !watches_.empty();
  for (int put_backs = 0; has_sent; ++put_backs) {
    if (put_backs == kMostPutBacks) return absl::AbortedError(kUnchecked);
    RETURN_IF_ERROR(Annotate(out_->Confirm(), kUnchecked));
    RETURN_IF_ERROR(Annotate(ReadNewRecords(), kUnchecked));
    has_sent = false;
    for (auto& [key, watch] : watches_) {
      watch.unseen.clear();  // The broker has refused what is still there.
      if (!std::exchange(watch.overtaken, false)) continue;
      has_sent = watch.put_back = true;
      for (const EncodedRecord& record : watch.newer) watch.unseen.push_back(HashWhole(record));
      RETURN_IF_ERROR(
          Annotate(out_->Amend("of a newer change", std::span<const EncodedRecord>(watch.newer)),
                   kUnchecked));
    }
  }
  batch_.clear();
  watches_.clear();
  memory_.Reset();
  batch_bytes_ = 0;
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/ops/shadow_matcher.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/match.h"
#include "walpost/ops/shadow_diff.h"

namespace walpost {
namespace {

constexpr uint64_t kNoEnd = std::numeric_limits<uint64_t>::max();
constexpr size_t kMostCandidates = 32;
// Debezium may confirm a dropped change a little before Kafka has the records that precede it.
constexpr size_t kLooksBeforeTrustingSlot = 2;

// The context headers are passed over, since an older Debezium has none in any record.
bool HasSameParts(const BuiltTexts& built, const RecordTexts& live) {
  const auto next = [](const RecordTexts& texts, size_t at) {
    if (at == kKeySchemaPart) at = kHeaderParts;
    while (at < texts.size() && absl::StartsWith(texts[at].first, kContextHeaderParts)) ++at;
    return at;
  };
  size_t own = 0;
  size_t other = 0;
  for (; own < built.texts.size() && other < live.size();
       own = next(built.texts, own + 1), other = next(live, other + 1)) {
    const std::optional<std::string>& left = built.texts[own].second;
    const std::optional<std::string>& right = live[other].second;
    if (left && right ? !SameButForClock(*left, built.varied[own], *right) : left != right)
      return false;
  }
  return own == built.texts.size() && other == live.size();
}

}  // namespace

template <typename Record>
void ShadowMatcher::Waiting<Record>::Put(uint64_t number, Record record) {
  size_bytes += record.size_bytes();
  for (const uint64_t print : record.prints) {
    if (print != 0) by_print.emplace(print, number);
  }
  records.emplace_hint(records.end(), number, std::move(record));
}

template <typename Record>
Record ShadowMatcher::Waiting<Record>::Take(uint64_t number) {
  Record record = std::move(records.extract(number).mapped());
  size_bytes -= record.size_bytes();
  for (const uint64_t print : record.prints) {
    if (print != 0) by_print.erase({print, number});
  }
  return record;
}

template <typename Record>
std::vector<uint64_t> ShadowMatcher::Waiting<Record>::Find(uint64_t print, uint64_t first,
                                                           uint64_t end) const {
  std::vector<uint64_t> found;
  if (print == 0) return found;
  for (auto entry = by_print.lower_bound({print, first});
       entry != by_print.end() && *entry < std::pair(print, end) && found.size() < kMostCandidates;
       ++entry) {
    found.push_back(entry->second);
  }
  return found;
}

void ShadowMatcher::Watch(const std::string& topic, int partitions) {
  Topic& state = topics_.try_emplace(topic, Topic{.watched_at = arrivals_++}).first->second;
  if (partitions > 0) state.partition_counts.insert(partitions);
}

void ShadowMatcher::NoteTable(const std::string& topic, const std::string& table) {
  const auto found = topics_.find(topic);
  if (found != topics_.end() && found->second.origin == nullptr)
    found->second.origin = std::make_shared<ShadowOrigin>(ShadowOrigin{.name = table});
}

void ShadowMatcher::EndWal() {
  wal_has_ended_ = true;
  MakeRoom();
}

void ShadowMatcher::NoteHeartbeat(const OwnRecord& heartbeat) {
  heartbeats_.insert(heartbeat.prints[kContentPrint]);
}

bool ShadowMatcher::HasSameContent(const OwnRecord& own, const LiveRecord& live) {
  return HasSameParts(own.built, live.texts) ||
         (own.copied && HasSameParts(*own.copied, live.texts));
}

void ShadowMatcher::Add(OwnRecord own) {
  const uint64_t number = arrivals_++;
  topics_.at(own.topic).origin = own.origin;
  for (const Print print : {kContentPrint, kCopiedPrint, kIdPrint, kLsnPrint}) {
    for (const uint64_t other : live_.Find(own.prints[print], ripe_before_, kNoEnd)) {
      const LiveRecord& live = live_.records.at(other);
      if (print < kIdPrint ? HasSameContent(own, live) : !live.IsResent())
        return Pair(number, own, live_.Take(other));
    }
  }
  for (const Print print : {kContentPrint, kCopiedPrint}) {
    if (!passed_over_.Has(own.prints[print])) continue;
    seen_.Add(own.prints[print]);
    ++settled_;
    return;
  }
  own_.Put(number, std::move(own));
  MakeRoom();
}

void ShadowMatcher::Add(LiveRecord live) {
  if (heartbeats_.contains(live.prints[kContentPrint])) {
    ++tally_.report().heartbeats;
    return;
  }
  for (const Print print : {kContentPrint, kIdPrint, kLsnPrint}) {
    for (const uint64_t other : own_.Find(live.prints[print], 0, kNoEnd)) {
      if (print < kIdPrint ? HasSameContent(own_.records.at(other), live) : !live.IsResent())
        return Pair(other, own_.Take(other), live);
    }
  }
  live_.Put(arrivals_++, std::move(live));
  MakeRoom();
}

std::optional<int32_t> ShadowMatcher::PartitionOf(const OwnRecord& own) const {
  const std::set<int>& counts = topics_.at(own.topic).partition_counts;
  if (own.partition || !own.spread || counts.empty()) return own.partition;
  return *own.spread % *counts.rbegin();
}

void ShadowMatcher::Pair(uint64_t own_number, const OwnRecord& own, const LiveRecord& live) {
  Topic& topic = topics_.at(live.topic);
  // The live producer learns in its own time that a topic has grown.
  const bool fits = std::ranges::any_of(topic.partition_counts, [&](int count) {
    return own.spread && *own.spread % count == live.partition;
  });
  const std::optional<int32_t> partition = PartitionOf(own);
  tally_.Compare(own, live, fits || partition == live.partition ? std::nullopt : partition);
  seen_.Add(live.prints[kContentPrint]);
  ++settled_;
  topic.has_context_headers |= live.sender == LiveRecord::Sender::kConnector;
  // Any other record may have been paired with that of an earlier change to the same effect.
  if (!own.is_unique()) return;
  Partition& state = topic.partitions[live.partition];
  state.first_paired_offset =
      std::min(state.first_paired_offset.value_or(live.offset), live.offset);
  state.furthest_paired = std::max(state.furthest_paired, own_number);
  furthest_paired_ = std::max(furthest_paired_, own_number);
}

void ShadowMatcher::RecentPrints::Add(uint64_t print) {
  if (newer_.size() == half_) older_ = std::exchange(newer_, {});
  newer_.insert(print);
}

ShadowMatcher::Moment ShadowMatcher::Look(absl::Time now, Lsn wal_end, Lsn live_confirmed,
                                          int live_pid) {
  // A connector that starts again goes back to its slot's position, which may be before the start.
  const bool was_past_start =
      !recently_confirmed_.empty() && recently_confirmed_.back() >= options_.start;
  may_repeat_earlier_ |= live_pid_.value_or(live_pid) != live_pid && !was_past_start;
  live_pid_ = live_pid;
  wal_end_ = wal_end;
  recently_confirmed_.push_back(live_confirmed);
  Lsn trusted;
  if (recently_confirmed_.size() > kLooksBeforeTrustingSlot) {
    trusted = recently_confirmed_.front();
    recently_confirmed_.pop_front();
  }
  if (!wal_has_ended_ && !live_.records.empty() && live_.records.rbegin()->first >= ripe_before_)
    wal_marks_.push_back({wal_end, arrivals_});
  last_moment_ = {now, arrivals_, furthest_paired_, trusted};
  moments_.push_back(last_moment_);
  while (moments_.size() > 1 && moments_[1].time <= now - options_.patience) moments_.pop_front();
  return last_moment_;
}

void ShadowMatcher::WalIsRead(Lsn lsn) {
  for (; !wal_marks_.empty() && wal_marks_.front().wal_end <= lsn; wal_marks_.pop_front()) {
    auto entry = live_.records.lower_bound(ripe_before_);
    ripe_before_ = wal_marks_.front().arrivals;
    while (entry != live_.records.end() && entry->first < ripe_before_) {
      const auto& [number, live] = *entry++;
      if (Excuse(live)) {
        live_.Take(number);
      } else if (OwnCandidates(live, arrivals_).empty()) {
        JudgeLive(number);
      } else {
        ripened_at_[number] = arrivals_;
      }
    }
  }
}

// Counts a live record that no change in the WAL is expected for.
bool ShadowMatcher::Excuse(const LiveRecord& live) {
  ShadowReport& report = tally_.report();
  const uint64_t content = live.prints[kContentPrint];
  int64_t* count = seen_.Has(content)                          ? &report.repeats
                   : live.sender == LiveRecord::Sender::kOther ? &report.foreign
                   : live.IsResent()                           ? &report.resent
                                                               : nullptr;
  if (count != nullptr) ++*count;
  return count != nullptr;
}

bool ShadowMatcher::IsAfterStart(uint64_t number, const LiveRecord& live) const {
  // A number beyond the WAL's end is data that only has that name.
  if (live.lsn && *live.lsn >= options_.start && *live.lsn <= wal_end_) return true;
  const Topic& topic = topics_.at(live.topic);
  if (topic.past_start_at && number >= *topic.past_start_at) return true;
  const auto partition = topic.partitions.find(live.partition);
  return !may_repeat_earlier_ && partition != topic.partitions.end() &&
         partition->second.first_paired_offset < live.offset;
}

std::vector<uint64_t> ShadowMatcher::OwnCandidates(const LiveRecord& live, uint64_t end) const {
  std::vector<uint64_t> found = own_.Find(live.prints[kKeyPrint], 0, end);
  return found.empty() ? own_.Find(live.prints[kValuePrint], 0, end) : found;
}

void ShadowMatcher::JudgeLive(uint64_t number) {
  const bool is_after_start = IsAfterStart(number, live_.records.at(number));
  ripened_at_.erase(number);
  const LiveRecord live = live_.Take(number);
  const Topic& topic = topics_.at(live.topic);
  ShadowReport& report = tally_.report();
  const bool is_stranger = live.sender == LiveRecord::Sender::kUnknown &&
                           (topic.has_context_headers || topic.origin == nullptr);
  if (is_stranger || (options_.allows_extra && is_after_start)) {
    ++report.foreign;
  } else if (!is_after_start) {
    ++report.outside;
  } else if (last_moment_.time < last_signal_ + options_.patience) {
    ++report.resent;
    last_signal_ = last_moment_.time;
  } else {
    tally_.OnlyLive(live, topic.origin.get());
  }
}

// With the live record of the same key or value that is most like it, if there is one.
bool ShadowMatcher::PairLoosely(uint64_t own_number, bool& must_wait) {
  const OwnRecord& own = own_.records.at(own_number);
  if (own.sent != OwnRecord::Sent::kAlways) return false;
  std::optional<uint64_t> best;
  size_t fewest = std::numeric_limits<size_t>::max();
  for (const Print print : {kValuePrint, kKeyPrint}) {
    for (const uint64_t number : live_.Find(own.prints[print], 0, kNoEnd)) {
      const LiveRecord& live = live_.records.at(number);
      const bool is_ripe = number < ripe_before_;
      must_wait |= !is_ripe && own_number >= ripe_before_;
      if (fewest == 0 || (own.is_unique() && !(is_ripe && IsAfterStart(number, live)))) continue;
      const size_t count = DiffLive(own.built, live.texts, *own.origin, reader_).size();
      if (count < fewest) best = number;
      fewest = std::min(fewest, count);
    }
  }
  if (!best) return false;
  ripened_at_.erase(*best);
  Pair(own_number, own_.Take(own_number), live_.Take(*best));
  return true;
}

void ShadowMatcher::JudgeOwn(uint64_t number, bool may_wait) {
  bool must_wait = false;
  if (PairLoosely(number, must_wait) || (must_wait && may_wait)) return;
  tally_.OnlyWalpost(own_.Take(number));
  ++settled_;
}

void ShadowMatcher::TopicsAreRead(const Moment& moment) {
  for (auto& [name, topic] : topics_) {
    if (!topic.past_start_at && topic.watched_at < moment.arrivals &&
        moment.live_confirmed >= options_.start) {
      topic.past_start_at = arrivals_;
    }
  }
  const Moment& oldest = moments_.front();
  const uint64_t overtaken =
      oldest.time <= moment.time - options_.patience ? oldest.furthest_paired : 0;
  for (auto entry = own_.records.begin();
       entry != own_.records.end() && entry->first < moment.arrivals;) {
    const auto& [number, own] = *entry++;
    if (number >= moment.furthest_paired && own.commit_lsn >= moment.live_confirmed) break;
    const Topic& topic = topics_.at(own.topic);
    const auto partition = topic.partitions.find(PartitionOf(own).value_or(-1));
    const bool is_passed_in_partition = topic.partition_counts.size() == 1 &&
                                        partition != topic.partitions.end() &&
                                        number < partition->second.furthest_paired;
    if (own.commit_lsn < moment.live_confirmed || number < overtaken || is_passed_in_partition)
      JudgeOwn(number, /*may_wait=*/!wal_has_ended_);
  }
  for (auto entry = ripened_at_.begin(); entry != ripened_at_.end();) {
    const auto [number, arrivals] = *entry++;
    if (OwnCandidates(live_.records.at(number), arrivals).empty()) JudgeLive(number);
  }
}

// Records that differ, and have neither an id nor an LSN, wait for the live slot to move. Where
// that takes too much memory, they are paired at once.
void ShadowMatcher::MakeRoom() {
  while (live_is_full()) {
    const auto& [number, live] = *live_.records.begin();
    const uint64_t oldest = number;
    const bool is_ripe = oldest < ripe_before_;
    if (!is_ripe && !own_is_full() && !wal_has_ended_) return;
    const std::vector<uint64_t> candidates = OwnCandidates(live, kNoEnd);
    if (bool unused = false; !candidates.empty() && IsAfterStart(oldest, live) &&
                             PairLoosely(candidates.front(), unused)) {
      continue;
    }
    if (is_ripe) {
      JudgeLive(oldest);
    } else {
      // Its counterpart, if it has one, is further on in the WAL than there is room to read.
      passed_over_.Add(live_.Take(oldest).prints[kContentPrint]);
      ++(wal_has_ended_ ? tally_.report().outside : tally_.report().overflowed);
    }
  }
}

void ShadowMatcher::Finish(absl::Time now, bool was_cut_short) {
  ShadowReport& report = tally_.report();
  const bool has_old = !moments_.empty() && moments_.front().time <= now - options_.patience;
  const uint64_t recent_from = !was_cut_short ? kNoEnd : has_old ? moments_.front().arrivals : 0;
  // A live record that would be reported as extra has a counterpart after all, however recent.
  for (const auto& [number, arrivals] : std::map(ripened_at_)) {
    const auto live = live_.records.find(number);
    if (!was_cut_short || live == live_.records.end() || !IsAfterStart(number, live->second))
      continue;
    const std::vector<uint64_t> candidates = OwnCandidates(live->second, arrivals);
    if (bool unused = false; !candidates.empty()) PairLoosely(candidates.front(), unused);
  }
  while (!own_.records.empty()) {
    const uint64_t number = own_.records.begin()->first;
    if (number >= recent_from) {
      own_.Take(number);
      ++report.in_flight;
    } else if (number < furthest_paired_) {
      JudgeOwn(number, /*may_wait=*/false);
    } else if (bool unused = false; !PairLoosely(number, unused)) {
      tally_.Unanswered(own_.Take(number));
    }
  }
  while (!ripened_at_.empty()) JudgeLive(ripened_at_.begin()->first);
  for (const auto& [number, live] : std::exchange(live_, {}).records) {
    if (!Excuse(live)) ++report.outside;
  }
}

}  // namespace walpost

#include "walpost/scratch/load.h"

#include <algorithm>

#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/stoppable_clock.h"
#include "walpost/scratch/events.h"

namespace walpost {
namespace {

constexpr int64_t kMostTransactionBytes = 1 << 20;
constexpr int64_t kBacklogPerTransaction = 100;
constexpr absl::Duration kShortestWritePause = absl::Seconds(1);
constexpr absl::Duration kReconnectPause = absl::Milliseconds(50);
constexpr absl::Duration kSlotSampleInterval = absl::Milliseconds(100);
constexpr size_t kMostSlotSamples = 10'000;

int64_t MostPerTransaction(const LoadShape& shape) {
  return std::max<int64_t>(1, kMostTransactionBytes / shape.size_bytes);
}

std::vector<ScratchRow> MakeRows(const LoadShape& shape, int64_t first, int64_t count) {
  std::vector<ScratchRow> rows;
  rows.reserve(count);
  for (int64_t number = first; number < first + count; ++number) {
    rows.push_back(
        {number, KeyOfEvent(number, shape.keys), PayloadOfEvent(number, shape.size_bytes)});
  }
  return rows;
}

}  // namespace

absl::Status WriteBacklog(Connection& connection, const std::string& name, const LoadShape& shape,
                          int64_t first, int64_t count) {
  const int64_t step = std::min(kBacklogPerTransaction, MostPerTransaction(shape));
  for (int64_t done = 0; done < count; done += step) {
    if (connection.clock().stop_requested()) return StopRequested();
    RETURN_IF_ERROR(BeginScratchInsert(
        connection, name, MakeRows(shape, first + done, std::min(step, count - done))));
    // The last commit flushes all before it.
    RETURN_IF_ERROR(EndScratchInsert(connection, done + step < count
                                                     ? ScratchEnding::kCommitWithoutFlush
                                                     : ScratchEnding::kCommit));
  }
  return absl::OkStatus();
}

SteadyLoad::SteadyLoad(const DatabaseSettings& database, const LoadShape& shape, int64_t first,
                       absl::Time now)
    : database_(database),
      shape_(shape),
      view_{.next = first},
      answers_(first, Answer::kCommitted),
      pauses_(/*keys=*/1, kShortestWritePause + absl::Seconds(2) / shape.rate, now) {}

absl::Status SteadyLoad::Run(const Clock& clock) {
  do {
    const absl::Status failure = WriteUntilFailure(clock);
    if (failure.ok() || clock.stop_requested()) break;
    const std::lock_guard lock(mutex_);
    view_.trouble = std::string(failure.message());
  } while (SleepUnlessStopped(kReconnectPause, clock));
  return absl::OkStatus();
}

absl::Status SteadyLoad::WriteUntilFailure(const Clock& clock) {
  ASSIGN_OR_RETURN(Connection connection, Connection::OpenPrimary(database_, clock));
  // Another server's WAL positions and times say nothing about this one's.
  std::deque<SlotSample> samples;
  const absl::Duration per_event = absl::Seconds(1) / shape_.rate;
  const absl::Duration per_commit = absl::Seconds(1) / shape_.commits_per_second;
  // The drill's own limit ends it well before this one.
  const int64_t most = MostEventsOf(shape_.size_bytes) * 5 / 4;
  absl::Time due = clock.Now();
  absl::Time next_sample = due;
  for (int64_t transactions = 1; !clock.stop_requested() && view().next < most; ++transactions) {
    const absl::Time now = clock.Now();
    // Time that was lost is not made up for with a burst.
    due = std::max(due, now - absl::Seconds(1));
    const int64_t count = std::min((now - due) / per_event + 1, MostPerTransaction(shape_));
    due += per_event * count;
    RETURN_IF_ERROR(Write(connection, count, !shape_.rolls_back || transactions % 10 != 0));
    if (shape_.relay != nullptr && now >= next_sample) {
      RETURN_IF_ERROR(WatchSlot(connection, samples));
      next_sample = now + kSlotSampleInterval;
    }
    SleepUnlessStopped(std::max(due, now + per_commit) - clock.Now(), clock);
  }
  return absl::OkStatus();
}

absl::Status SteadyLoad::Write(Connection& connection, int64_t count, bool commits) {
  std::unique_lock lock(mutex_);
  const int64_t first = view_.next;
  view_.next += count;
  answers_.resize(view_.next, Answer::kRolledBack);
  lock.unlock();
  RETURN_IF_ERROR(
      BeginScratchInsert(connection, database_.slot_name, MakeRows(shape_, first, count)));
  if (!commits) return EndScratchInsert(connection, ScratchEnding::kRollBack);
  lock.lock();
  std::fill(answers_.begin() + first, answers_.end(), Answer::kNone);
  commits_.emplace_back(first, connection.clock().Now());
  lock.unlock();
  RETURN_IF_ERROR(EndScratchInsert(connection, ScratchEnding::kCommit));
  lock.lock();
  std::fill(answers_.begin() + first, answers_.end(), Answer::kCommitted);
  pauses_.Progress(0, connection.clock().Now());
  view_.server = connection.address();
  view_.trouble.clear();
  return absl::OkStatus();
}

// A slot that is acknowledged early loses events only if the relay fails at the wrong moment, so
// the topic seldom shows it. No event is on its way to a commit while a sample is taken. Once the
// slot has passed a sample's end of WAL, Kafka must thus have confirmed all that is older.
absl::Status SteadyLoad::WatchSlot(Connection& connection, std::deque<SlotSample>& samples) {
  ASSIGN_OR_RETURN(const SlotSample sample, SampleScratchSlot(connection, database_.slot_name));
  // The server's clock can be set back.
  if (!samples.empty() && sample.time_us <= samples.back().time_us) samples.clear();
  int64_t passed_us = 0;
  for (; !samples.empty() && samples.front().wal_end <= sample.confirmed; samples.pop_front())
    passed_us = samples.front().time_us;
  if (samples.size() < kMostSlotSamples) samples.push_back(sample);
  const int64_t unconfirmed_us = shape_.relay->pending().oldest_commit_us;
  const std::lock_guard lock(mutex_);
  view_.slot_was_early |= unconfirmed_us != 0 && unconfirmed_us < passed_us;
  return absl::OkStatus();
}

SteadyLoad::View SteadyLoad::view() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

std::vector<Answer> SteadyLoad::answers() const {
  const std::lock_guard lock(mutex_);
  return answers_;
}

std::optional<absl::Time> SteadyLoad::CommitTimeOf(int64_t number) const {
  const std::lock_guard lock(mutex_);
  const auto later = std::partition_point(
      commits_.begin(), commits_.end(), [&](const auto& commit) { return commit.first <= number; });
  if (later == commits_.begin()) return std::nullopt;
  return std::prev(later)->second;
}

Pauses SteadyLoad::pauses(absl::Time now) {
  const std::lock_guard lock(mutex_);
  pauses_.Look(now);
  return pauses_;
}

}  // namespace walpost

#include "walpost/scratch/bench.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/kafka/topic_tail.h"
#include "walpost/scratch/events.h"
#include "walpost/scratch/load.h"
#include "walpost/scratch/usage.h"

namespace walpost {
namespace {

constexpr int kBenchKeys = 1000;
constexpr int64_t kUsualBacklogEvents = 300'000;
constexpr int64_t kUsualBacklogBytes = 200'000'000;
constexpr int64_t kBenchCommitsPerSecond = 1000;
constexpr int64_t kKeyAndHeadersBytes = 250;
constexpr absl::Duration kWarmUp = absl::Seconds(1);
constexpr absl::Duration kSenderSampleInterval = absl::Milliseconds(50);

struct Mark {
  int64_t events = 0;
  absl::Time time;
  ProcessUsage usage;
};

double ShareOf(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

double PerSecond(int64_t count, absl::Duration time) {
  return static_cast<double>(count) / absl::ToDoubleSeconds(std::max(time, absl::Microseconds(1)));
}

// The relay's threads are those that start after `others` is read, so every client that the
// benchmark needs for itself must be there by then.
class Bench {
 public:
  Bench(ScratchRun& scratch, const Clock& stoppable, const BenchArguments& arguments)
      : scratch_(scratch),
        clock_(scratch.clock()),
        stoppable_(stoppable),
        arguments_(arguments),
        database_(scratch.settings().database),
        shape_{.keys = kBenchKeys,
               .size_bytes = arguments.size_bytes,
               .rate = arguments.rate,
               .commits_per_second = kBenchCommitsPerSecond} {}

  absl::StatusOr<BenchOutcome::Backlog> TimeBacklog() {
    BenchOutcome::Backlog backlog = {.events = arguments_.backlog_events()};
    RETURN_IF_ERROR(scratch_.StopRelay());
    scratch_.Note(absl::StrCat("writing a backlog of ", backlog.events, " events"));
    {
      ASSIGN_OR_RETURN(Connection sql, Connection::OpenPrimary(database_, stoppable_));
      RETURN_IF_ERROR(WriteBacklog(sql, database_.slot_name, shape_, /*first=*/1, backlog.events));
    }
    scratch_.Note("relaying the backlog");
    RETURN_IF_ERROR(Drain(backlog));
    RETURN_IF_ERROR(scratch_.StopRelay());
    scratch_.Note("reading it back");
    RETURN_IF_ERROR(ReadBacklog(backlog));
    ASSIGN_OR_RETURN(backlog.figures.broker_round_trip, TimeRoundTrip());
    backlog.bottleneck = FindBottleneck(backlog.figures);
    backlog.drain_after_an_hour = TimeToDrain(absl::Hours(1), static_cast<double>(arguments_.rate),
                                              backlog.figures.events_per_second);
    return backlog;
  }

  absl::StatusOr<BenchOutcome::Steady> TimeSteadyLoad() {
    scratch_.Note(absl::StrCat("writing ", arguments_.rate, " events a second"));
    SteadyLoad load(database_, shape_, arguments_.backlog_events() + 1, clock_.Now());
    std::vector<std::pair<int64_t, absl::Time>> arrivals;
    std::atomic<int64_t> arrived = 0;
    std::atomic<bool> reads = false;
    std::atomic<bool> may_write = false;
    Background reader(clock_, [&](const Clock& clock) {
      const auto visit = [&](absl::string_view key, absl::string_view value) {
        arrivals.emplace_back(NumberOfEvent(key, value, kBenchKeys), clock.Now());
        ++arrived;
      };
      return TailTopic(scratch_.sink(), clock, scratch_.plan().names.events_topic(), offsets_,
                       visit, [&] { reads = true; });
    });
    Background writer(clock_, [&](const Clock& clock) {
      while (!may_write && !clock.stop_requested()) clock.Sleep(absl::Milliseconds(5));
      return load.Run(clock);
    });
    RETURN_IF_ERROR(scratch_.Await("the consumer", [&] { return reads.load(); }));
    // The consumer starts a thread for each broker once it has learnt of them.
    RETURN_IF_ERROR(Pass(kWarmUp / 2));
    const ProcessUsage others = ProcessUsage::Read();
    scratch_.StartRelay();
    RETURN_IF_ERROR(scratch_.Await("the relay", [&] { return streams(); }));
    may_write = true;
    RETURN_IF_ERROR(scratch_.Await("the first events", [&] { return arrived > 0; }));
    RETURN_IF_ERROR(Pass(kWarmUp));
    const Mark first = MarkAt(load.view().next);
    RETURN_IF_ERROR(Pass(arguments_.duration));
    const Mark last = MarkAt(load.view().next);
    RETURN_IF_ERROR(writer.Stop());
    const std::vector<Answer> answers = load.answers();
    if (std::count(answers.begin(), answers.end(), Answer::kCommitted) != std::ssize(answers))
      return Outage("the database failed during the steady load: ", load.view().trouble);
    const int64_t written = std::ssize(answers) - arguments_.backlog_events() - 1;
    RETURN_IF_ERROR(scratch_.Await("the last events", [&] { return arrived >= written; }));
    RETURN_IF_ERROR(reader.Stop());

    std::vector<absl::Duration> delays;
    for (const auto& [number, time] : arrivals) {
      if (number >= first.events && number < last.events)
        delays.push_back(time - load.CommitTimeOf(number).value_or(time));
    }
    if (delays.empty()) return absl::InvalidArgumentError("no event was timed; raise --for");
    std::sort(delays.begin(), delays.end());
    const auto percentile = [&](size_t percent) {
      return delays[(delays.size() * percent + 99) / 100 - 1];
    };
    const absl::Duration time = last.time - first.time;
    return BenchOutcome::Steady{
        .events = last.events - first.events,
        .events_per_second = PerSecond(last.events - first.events, time),
        .cores = absl::FDivDuration(last.usage.CpuSince(first.usage, others), time),
        .p50 = percentile(50),
        .p90 = percentile(90),
        .p99 = percentile(99),
        .longest = delays.back()};
  }

 private:
  bool streams() const { return scratch_.status().view().state == ConnectorState::kStreaming; }
  Mark MarkAt(int64_t events) const { return {events, clock_.Now(), ProcessUsage::Read()}; }

  absl::Status Pass(absl::Duration duration) {
    return SleepUnlessStopped(duration, stoppable_) ? scratch_.CheckRelay() : StopRequested();
  }

  absl::Status Drain(BenchOutcome::Backlog& backlog) {
    ASSIGN_OR_RETURN(Connection sql, Connection::OpenPrimary(database_, clock_));
    std::atomic<bool> timing = false;
    int64_t sender_samples = 0;
    int64_t sender_blocked = 0;
    Background sampler(clock_, [&](const Clock& clock) -> absl::Status {
      while (SleepUnlessStopped(kSenderSampleInterval, clock)) {
        if (!timing) continue;
        ASSIGN_OR_RETURN(const bool blocked, IsScratchSenderBlocked(sql, database_.slot_name));
        ++sender_samples;
        sender_blocked += blocked ? 1 : 0;
      }
      return absl::OkStatus();
    });
    // Nothing that wrote the backlog may count as the relay's memory.
    malloc_trim(0);
    const ProcessUsage others = ProcessUsage::Read();
    const int64_t before = scratch_.confirmed_events();
    const auto done = [&] { return scratch_.confirmed_events() - before; };
    scratch_.StartRelay();
    RETURN_IF_ERROR(scratch_.Await("the relay", [&] { return streams() || done() > 0; }));
    // The clock runs from the first event, so that no start-up counts.
    Mark first = MarkAt(0);
    RETURN_IF_ERROR(scratch_.Await("the first event of the backlog", [&] { return done() > 0; }));
    if (done() < backlog.events / 2) first = MarkAt(done());
    timing = true;

    // The window counts a few hundred bytes of librdkafka's for each record, beside its own.
    const auto window_events = [&] {
      return ShareOf(scratch_.status().window_limit_bytes.load(), arguments_.size_bytes + 500);
    };
    int64_t samples = 0;
    int64_t full = 0;
    for (int64_t seen = 0; seen < backlog.events; seen = done()) {
      RETURN_IF_ERROR(scratch_.Await("the backlog", [&] {
        const int64_t pending = scratch_.status().event_metrics.pending().events;
        ++samples;
        full += static_cast<double>(pending) >= window_events() * 0.6 ? 1 : 0;
        backlog.peak_memory_bytes = std::max(backlog.peak_memory_bytes, ResidentBytes());
        return done() > seen;
      }));
      if (done() < backlog.events) clock_.Sleep(absl::Milliseconds(5));
    }
    const Mark last = MarkAt(backlog.events);
    RETURN_IF_ERROR(sampler.Stop());
    const int64_t events = last.events - first.events;
    const absl::Duration time = last.time - first.time;
    backlog.cpu_per_event = last.usage.CpuSince(first.usage, others) / events;
    // librdkafka's thread for a broker can spin while a partition waits for its batch in flight, so
    // its time counts only where it has heavy work of its own.
    const bool compresses =
        Options(scratch_.settings().kafka.producer).String("compression.type", "none") != "none";
    backlog.figures = {
        .events_per_second = PerSecond(events, time),
        .busiest_thread =
            absl::FDivDuration(last.usage.BusiestSince(first.usage, others, compresses), time),
        .window_full = ShareOf(full, samples),
        .sender_blocked = ShareOf(sender_blocked, sender_samples),
        .events_in_flight = std::min(window_events(), EventsPerBatch() * scratch_.partitions())};
    return absl::OkStatus();
  }

  // A partition has one batch in flight.
  double EventsPerBatch() const {
    const KafkaSettings& kafka = scratch_.settings().kafka;
    const int64_t bytes = Options(kafka.producer)
                              .Integer("batch.size", kafka.max_request_bytes, 1, INT32_MAX)
                              .value_or(kafka.max_request_bytes);
    return std::max(1.0, ShareOf(bytes, arguments_.size_bytes + kKeyAndHeadersBytes));
  }

  // A rate counts only if every event is there.
  absl::Status ReadBacklog(BenchOutcome::Backlog& backlog) {
    std::vector<bool> seen(backlog.events + 1);
    std::optional<absl::Time> start;
    absl::Time end;
    RETURN_IF_ERROR(scratch_.ReadBack(offsets_, kBenchKeys, [&](int64_t number) {
      if (number >= 0 && number <= backlog.events) seen[number] = true;
      end = clock_.Now();
      if (!start) start = end;
    }));
    if (const int64_t missing = std::count(seen.begin(), seen.end(), false); missing > 0)
      return absl::InternalError(absl::StrCat(missing, " events of the backlog are not in Kafka"));
    backlog.figures.read_back_per_second = PerSecond(backlog.events, end - start.value_or(end));
    return absl::OkStatus();
  }

  absl::StatusOr<absl::Duration> TimeRoundTrip() {
    constexpr int kTries = 5;
    ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, scratch_.sink().OpenScanner());
    ASSIGN_OR_RETURN(const TopicHandle topic,
                     client->OpenTopic(scratch_.plan().names.events_topic()));
    absl::Duration least = absl::InfiniteDuration();
    for (int i = 0; i < kTries; ++i) {
      const absl::Time start = clock_.Now();
      RETURN_IF_ERROR(RetryUntilDeadline(
          clock_, [&] { return CountPartitions(*client, topic.get()).status(); }));
      least = std::min(least, clock_.Now() - start);
    }
    return least;
  }

  ScratchRun& scratch_;
  const Clock& clock_;
  const Clock& stoppable_;
  const BenchArguments& arguments_;
  const DatabaseSettings& database_;
  const LoadShape shape_;
  std::vector<int64_t> offsets_;  // After the backlog.
};

absl::Status Measure(ScratchRun& scratch, const Clock& stoppable, BenchOutcome& outcome) {
  RETURN_IF_ERROR(scratch.Create(kBenchKeys));
  outcome.partitions = scratch.partitions();
  Bench bench(scratch, stoppable, outcome.arguments);
  ASSIGN_OR_RETURN(outcome.backlog, bench.TimeBacklog());
  ASSIGN_OR_RETURN(outcome.steady, bench.TimeSteadyLoad());
  return absl::OkStatus();
}

}  // namespace

int64_t BenchArguments::backlog_events() const {
  if (backlog > 0) return backlog;
  return std::min(kUsualBacklogEvents, kUsualBacklogBytes / std::max<int64_t>(size_bytes, 1));
}

absl::Status CheckArguments(const BenchArguments& arguments) {
  return CheckLoadIsBounded(
      static_cast<double>(arguments.backlog_events()) +
          absl::ToDoubleSeconds(arguments.duration + kWarmUp) * static_cast<double>(arguments.rate),
      arguments.size_bytes, "--backlog, --for, --rate or --size");
}

BenchOutcome RunBench(Connector& connector, const ScratchPlan& plan,
                      const BenchArguments& arguments, const ShowEntry& show) {
  BenchOutcome outcome = {.arguments = arguments};
  ScratchRun scratch(connector, plan, show);
  const absl::Status status = Measure(scratch, connector.clock, outcome);
  if (!status.ok())
    outcome.failure = scratch.interrupted() ? "interrupted" : std::string(status.message());
  outcome.removal = scratch.Remove();
  return outcome;
}

}  // namespace walpost

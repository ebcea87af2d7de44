#include "walpost/scratch/drill.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/kafka/topic_tail.h"
#include "walpost/scratch/events.h"
#include "walpost/scratch/injection.h"
#include "walpost/scratch/load.h"

namespace walpost {
namespace {

constexpr int kDrillKeys = 16;
constexpr int64_t kDrillCommitsPerSecond = 50;
constexpr absl::Duration kTick = absl::Milliseconds(20);
constexpr absl::Duration kProgressInterval = absl::Seconds(10);
constexpr absl::Duration kLoadBeforeCommand = absl::Seconds(1);
// A standby makes its copy of a slot permanent once the slot has passed a later record of running
// transactions. The primary writes one every 15 s, and the standby may look only every 30.
constexpr absl::Duration kSlotCopyPatience = absl::Minutes(2);
constexpr absl::Duration kPatienceAfterStop = absl::Seconds(10);
constexpr size_t kMostStops = 20;

std::string InSeconds(absl::Duration duration) {
  return absl::StrFormat("%.1f s", absl::ToDoubleSeconds(duration));
}

// What a consumer sees while the drill runs. Any thread may call.
class LiveArrivals {
 public:
  // A key's next event may be one that is rolled back.
  LiveArrivals(int64_t rate, absl::Time now)
      : pauses_(kDrillKeys, absl::Seconds(1) + absl::Seconds(2 * kDrillKeys) / rate, now) {}

  void Add(int64_t number, absl::Time now) {
    const std::lock_guard lock(mutex_);
    const auto key = static_cast<int>(number % kDrillKeys);
    if (number < 0 || number <= latest_[key]) return;
    latest_[key] = number;
    ++count_;
    pauses_.Progress(key, now);
  }
  Pauses pauses(absl::Time now) {
    const std::lock_guard lock(mutex_);
    pauses_.Look(now);
    return pauses_;
  }
  // Whether every key has had an event from `number` on.
  bool HavePassed(int64_t number) const {
    const std::lock_guard lock(mutex_);
    return *std::min_element(latest_.begin(), latest_.end()) >= number;
  }
  int64_t count() const {
    const std::lock_guard lock(mutex_);
    return count_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<int64_t> latest_ = std::vector<int64_t>(kDrillKeys, -1);
  int64_t count_ = 0;
  Pauses pauses_;
};

class Drill {
 public:
  Drill(ScratchRun& scratch, const DrillArguments& arguments, DrillOutcome& outcome)
      : scratch_(scratch),
        clock_(scratch.clock()),
        arguments_(arguments),
        outcome_(outcome),
        load_(scratch.settings().database,
              {.keys = kDrillKeys,
               .size_bytes = arguments.size_bytes,
               .rate = arguments.rate,
               .commits_per_second = kDrillCommitsPerSecond,
               .rolls_back = true,
               .relay = &scratch.status().event_metrics},
              /*first=*/1, clock_.Now()),
        arrivals_(arguments.rate, clock_.Now()),
        next_progress_(clock_.Now() + kProgressInterval),
        reader_(clock_, [this](const Clock& clock) { return Follow(clock); }),
        writer_(clock_, [this](const Clock& clock) { return load_.Run(clock); }) {}

  // The error says why the drill proves less than it should.
  absl::Status Run() {
    absl::Status failure = Rehearse();
    if (scratch_.interrupted()) scratch_.Note("interrupted; a second Ctrl-C skips the removal");
    const int64_t judged = load_.view().next;
    scratch_.Note("waiting for the last events");
    const absl::Status settled = AwaitDelivery(judged, /*interruptible=*/false);
    failure.Update(settled);
    NoteInterruptions();
    writer_.Stop().IgnoreError();
    reader_.Stop().IgnoreError();
    scratch_.StopRelay().IgnoreError();
    outcome_.slot_was_early = load_.view().slot_was_early;
    failure.Update(Count(judged, settled.ok()));
    return failure;
  }

 private:
  absl::Status Follow(const Clock& clock) {
    return TailTopic(
        scratch_.sink(), clock, scratch_.plan().names.events_topic(),
        std::vector<int64_t>(scratch_.partitions()),
        [&](absl::string_view key, absl::string_view value) {
          arrivals_.Add(NumberOfEvent(key, value, kDrillKeys), clock.Now());
        },
        [] {});
  }

  absl::Status Rehearse() {
    RETURN_IF_ERROR(AwaitDelivery(1));
    RETURN_IF_ERROR(AwaitSlotCopy());
    const absl::Time end = clock_.Now() + arguments_.length();
    scratch_.Note(arguments_.commands.empty()
                      ? absl::StrCat("ready: fail over or restart brokers now. The drill ends in ",
                                     FormatTimeSpan(arguments_.length()), ", or at Ctrl-C")
                      : "ready");
    for (size_t i = 0; i < arguments_.commands.size(); ++i) {
      RETURN_IF_ERROR(RunUntil(clock_.Now() + kLoadBeforeCommand));
      RETURN_IF_ERROR(Inject(i));
      RETURN_IF_ERROR(AwaitDelivery(load_.view().next));
    }
    return RunUntil(end);
  }

  // A failover before then would test a slot that is less safe than the connector's own.
  absl::Status AwaitSlotCopy() {
    const DatabaseSettings& database = scratch_.settings().database;
    const auto lacks_copy = [&] {
      absl::StatusOr<Connection> sql = Connection::OpenPrimary(database, clock_);
      if (!sql.ok()) return false;
      const absl::StatusOr<FailoverReadiness> readiness =
          CheckFailover(*sql, database, std::nullopt, clock_);
      return readiness.ok() && readiness->lacks_copy;
    };
    if (!scratch_.plan().expects_slot_copy || !lacks_copy()) return absl::OkStatus();
    scratch_.Note(absl::StrCat("waiting for the standbys to get the slot ", database.slot_name,
                               "; do not fail over yet. If a cluster manager copies slots by name, "
                               "add it there"));
    const absl::Time deadline = clock_.Now() + kSlotCopyPatience;
    while (!scratch_.interrupted() && lacks_copy()) {
      if (clock_.Now() >= deadline) {
        scratch_.Note("a standby still lacks the slot, so a failover to it will end in a gap");
        break;
      }
      RETURN_IF_ERROR(RunUntil(clock_.Now() + absl::Seconds(1)));
    }
    return absl::OkStatus();
  }

  absl::Status Inject(size_t index) {
    const std::string name = absl::StrCat("command ", index + 1);
    const ScratchNames& names = scratch_.plan().names;
    if (scratch_.interrupted() || is_at_limit()) return absl::AbortedError(name + " was not run");
    scratch_.Note("running " + name);
    const absl::Time start = clock_.Now();
    ASSIGN_OR_RETURN(const std::unique_ptr<Injection> injection,
                     Injection::Start(arguments_.commands[index],
                                      {{"WALPOST_SCRATCH_SLOT", names.sql_name()},
                                       {"WALPOST_SCRATCH_TOPIC", names.events_topic()}},
                                      clock_));
    absl::Status drill;
    while (!scratch_.interrupted() && clock_.Now() - start < arguments_.patience) {
      if (const std::optional<absl::Status> ended = injection->Poll()) {
        if (!ended->ok()) return absl::AbortedError(absl::StrCat(name, " ", ended->message()));
        scratch_.Note(absl::StrCat(name, " has ended after ", InSeconds(clock_.Now() - start)));
        return drill;
      }
      // A failover that is cut short may leave the servers worse off, so a failed relay waits.
      drill.Update(Tick());
    }
    return absl::AbortedError(absl::StrCat(
        name, scratch_.interrupted() ? " was interrupted"
                                     : " was ended, as it ran for longer than --timeout"));
  }

  bool is_at_limit() const { return load_.view().next >= MostEventsOf(arguments_.size_bytes); }

  absl::Status RunUntil(absl::Time end) {
    while (clock_.Now() < end && !scratch_.interrupted() && !is_at_limit()) RETURN_IF_ERROR(Tick());
    return absl::OkStatus();
  }

  // Each key's events arrive in order, so once all keys have passed `number`, no earlier one is
  // still on its way.
  absl::Status AwaitDelivery(int64_t number, bool interruptible = true) {
    absl::Time deadline = clock_.Now() + (gave_up_ ? absl::ZeroDuration() : arguments_.patience);
    while (!arrivals_.HavePassed(number)) {
      if (scratch_.interrupted()) {
        if (interruptible) return absl::OkStatus();
        deadline = std::min(deadline, clock_.Now() + kPatienceAfterStop);
      }
      if (clock_.Now() >= deadline) {
        gave_up_ = true;
        return NoAnswer("delivery did not resume",
                        scratch_.interrupted() ? "" : " within --timeout");
      }
      RETURN_IF_ERROR(Tick());
    }
    return absl::OkStatus();
  }

  absl::Status Tick() {
    clock_.Sleep(kTick);
    const SteadyLoad::View writes = load_.view();
    WatchWrites(writes);
    WatchDelivery();
    if (clock_.Now() >= next_progress_) {
      next_progress_ = clock_.Now() + kProgressInterval;
      scratch_.Note(absl::StrCat(arrivals_.count(), " events have arrived"));
    }
    if (fault_.ok()) fault_ = reader_.ended() ? reader_.Stop() : WatchRelay();
    return fault_;
  }

  void WatchWrites(const SteadyLoad::View& now) {
    if (!now.trouble.empty() && writes_.trouble.empty())
      scratch_.Note("writes fail: " + now.trouble);
    if (now.trouble.empty() && (now.server != writes_.server || !writes_.trouble.empty()))
      scratch_.Note("writing to " + now.server);
    if (now.slot_was_early && !writes_.slot_was_early)
      scratch_.Note("the slot was acknowledged past an event that Kafka had not confirmed");
    writes_ = now;
  }

  void WatchDelivery() {
    const Pauses pauses = arrivals_.pauses(clock_.Now());
    // Each pause has two lines.
    for (; pause_lines_ < 2 * pauses.all().size() - (pauses.is_paused() ? 1 : 0); ++pause_lines_) {
      scratch_.Note(pause_lines_ % 2 == 0 ? "delivery is interrupted"
                                          : "delivery has resumed after " +
                                                InSeconds(pauses.all()[pause_lines_ / 2].length));
    }
  }

  absl::Status WatchRelay() {
    if (at_gap_) return CrossGap();
    const ConnectorStatus::View view = scratch_.status().view();
    // It goes back and forth between starting and reconnecting for as long as a server is down.
    const bool streams = view.state == ConnectorState::kStreaming && !view.trouble;
    if (streams != streams_ && (streams || view.trouble)) {
      scratch_.Note(view.trouble ? "the relay waits: " + view.trouble->message
                                 : "the relay streams again");
      streams_ = streams;
    }
    // A hold at a topic may end by itself, as when its brokers are back.
    if (view.held && !held_) scratch_.Note("the relay is held: " + view.held->message);
    held_ = view.held.has_value();
    if (!scratch_.relay_has_ended()) return absl::OkStatus();
    const absl::Status ended = scratch_.CheckRelay();
    if (Classify(ended) != Fault::kGap) return Annotate(ended, "the relay has failed");
    scratch_.Note(absl::StrCat("the relay has stopped to protect data: ", ended.message()));
    outcome_.stops.push_back({std::string(ended.message())});
    at_gap_ = true;
    streams_ = false;
    return outcome_.stops.size() < kMostStops ? absl::OkStatus() : ended;
  }

  // A real relay waits for a person here. The drill goes on, to count what the gap holds.
  absl::Status CrossGap() {
    const absl::StatusOr<Remedy> remedy = scratch_.CrossGap();
    const Fault fault = Classify(remedy.status());
    if (fault == Fault::kOutage || fault == Fault::kNoAnswer) return absl::OkStatus();
    RETURN_IF_ERROR(Annotate(remedy.status(), "the scratch relay cannot cross the gap"));
    scratch_.Note(*remedy == Remedy::kResumeAtFork ? "the scratch relay resumes at the fork"
                                                   : "the scratch relay accepts the gap");
    outcome_.stops.back().remedy = *remedy;
    at_gap_ = false;
    scratch_.StartRelay();
    return absl::OkStatus();
  }

  void NoteInterruptions() {
    WatchDelivery();
    for (const bool of_writes : {true, false}) {
      const Pauses pauses = of_writes ? load_.pauses(clock_.Now()) : arrivals_.pauses(clock_.Now());
      for (const Pauses::Pause& pause : pauses.all()) {
        outcome_.interruptions.push_back(
            {of_writes, pause.start - scratch_.start(), pause.length, pause.ended});
      }
    }
    std::sort(outcome_.interruptions.begin(), outcome_.interruptions.end(),
              [](const auto& a, const auto& b) { return a.since_start < b.since_start; });
  }

  // The topic is read afresh, since a broker may have lost records that the live reader had seen.
  absl::Status Count(int64_t judged, bool settled) {
    Evidence evidence = {.keys = kDrillKeys,
                         .answers = load_.answers(),
                         .written = load_.view().next,
                         .settled = settled,
                         .stopped_at_gap = !outcome_.stops.empty()};
    evidence.answers.resize(judged);
    const auto read = [&]() -> absl::Status {
      const DatabaseSettings& database = scratch_.settings().database;
      ASSIGN_OR_RETURN(Connection sql, Connection::OpenPrimary(database, clock_));
      ASSIGN_OR_RETURN(evidence.stored, ReadScratchNumbers(sql, database.slot_name, judged));
      std::vector<int64_t> offsets;
      evidence.deliveries.clear();
      return scratch_.ReadBack(offsets, kDrillKeys,
                               [&](int64_t number) { evidence.deliveries.push_back(number); });
    };
    const absl::Time deadline = clock_.Now() + (settled ? arguments_.patience : absl::Duration());
    for (absl::Status status = read(); !status.ok(); status = read()) {
      const Fault fault = Classify(status);
      if ((fault != Fault::kOutage && fault != Fault::kNoAnswer) || clock_.Now() >= deadline ||
          scratch_.interrupted()) {
        return Annotate(status, "the events cannot be counted");
      }
      clock_.Sleep(absl::Milliseconds(250));
    }
    outcome_.events = Judge(evidence);
    return absl::OkStatus();
  }

  ScratchRun& scratch_;
  const Clock& clock_;
  const DrillArguments& arguments_;
  DrillOutcome& outcome_;
  SteadyLoad load_;
  LiveArrivals arrivals_;

  // What the timeline has said so far.
  SteadyLoad::View writes_;
  size_t pause_lines_ = 0;
  bool streams_ = true;
  bool held_ = false;
  absl::Time next_progress_;

  bool at_gap_ = false;
  bool gave_up_ = false;
  absl::Status fault_;
  Background reader_;
  Background writer_;
};

DrillOutcome::Verdict VerdictOf(const DrillOutcome& outcome) {
  using enum DrillOutcome::Verdict;
  if (outcome.slot_was_early || (outcome.events && IsBroken(*outcome.events, outcome.exactly_once)))
    return kBroken;
  if (!outcome.failure.empty()) return kInconclusive;
  return outcome.stops.empty() ? kKept : kStopped;
}

}  // namespace

absl::Status CheckArguments(const DrillArguments& arguments) {
  if (std::max(arguments.length(), arguments.patience) > absl::Hours(24))
    return absl::InvalidArgumentError("--for and --timeout may be at most 24h");
  return CheckLoadIsBounded(
      absl::ToDoubleSeconds(arguments.length()) * static_cast<double>(arguments.rate),
      arguments.size_bytes, "--for, --rate or --size");
}

DrillOutcome RunDrill(Connector& connector, const ScratchPlan& plan,
                      const DrillArguments& arguments, const ShowEntry& show) {
  DrillOutcome outcome = {.exactly_once = plan.exactly_once};
  ScratchRun scratch(connector, plan, show);
  absl::Status status = scratch.Create(kDrillKeys);
  if (status.ok()) status = Drill(scratch, arguments, outcome).Run();
  outcome.failure =
      Classify(status) == Fault::kStop ? "interrupted" : std::string(status.message());
  outcome.verdict = VerdictOf(outcome);
  outcome.removal = scratch.Remove();
  outcome.timeline = scratch.timeline();
  return outcome;
}

}  // namespace walpost

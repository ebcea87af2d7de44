#include "walpost/worker/runner.h"

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/http/errors.h"
#include "walpost/worker/own_address.h"
#include "walpost/worker/reload_check.h"
#include "walpost/worker/stored_pause.h"

namespace walpost {
namespace {

constexpr absl::Duration kFirstRetryPause = absl::Seconds(1);
constexpr absl::Duration kLongestRetryPause = absl::Seconds(30);

bool IsPause(ConnectorState state) {
  return state == ConnectorState::kPaused || state == ConnectorState::kStopped;
}

void LogStart(const std::string& name, const Connector& connector) {
  const Settings& settings = connector.settings;
  LogInfo("walpost " WALPOST_VERSION " starts the connector ", name, ": database ",
          settings.database.name,
          connector.uses_slot() ? ", slot " + settings.database.slot_name : ", polling", ", ",
          settings.exactly_once ? "exactly-once" : "at-least-once");
  for (const std::string& warning : connector.warnings) LogWarning(warning);
  for (const std::string& note : connector.pipeline->Notes()) LogInfo(note);
}

}  // namespace

Runner::Runner(std::string name, ConfigSources sources, const Clock& process, absl::Status fault)
    : name_(std::move(name)),
      config_(std::move(sources), process, std::move(fault)),
      process_(process),
      clock_(process),
      lag_(process),
      retry_pauses_(process, kFirstRetryPause, kLongestRetryPause),
      shares_pause_(!config_.sources().posted) {}

absl::Status Runner::Prepare() {
  absl::StatusOr<std::unique_ptr<Connector>> loaded = config_.Load(clock_);
  if (Classify(loaded.status()) == Fault::kNoAnswer && name_.empty()) {
    // The connector waits for its secret store under the name that its file gives it.
    ASSIGN_OR_RETURN(name_, config_.ReadName());
  }
  ASSIGN_OR_RETURN(connector_, std::move(loaded));
  connector_->connector_status = status_;
  if (name_.empty()) name_ = connector_->settings.name;
  return absl::OkStatus();
}

absl::Status Runner::PrepareWhenStoresAnswer() {
  Backoff backoff(clock_, absl::Seconds(1), absl::Seconds(5));
  for (absl::Status warned; true; SleepUnlessStopped(backoff.Next(), clock_)) {
    absl::Status status = Prepare();
    if (status.ok()) status_->Enter(ConnectorState::kStarting);
    if (Classify(status) != Fault::kNoAnswer) return status;
    if (clock_.stop_requested()) return StopRequested();
    status_->Reconnect(std::string(status.message()));
    if (std::exchange(warned, status) != status) LogWarning(status.message(), "; waiting for it");
  }
}

void Runner::Start(TargetState target, Supervision supervision) {
  const std::lock_guard lock(mutex_);
  target_ = target;
  target_unstored_ = shares_pause_ && target != TargetState::kRunning;
  supervision_ = std::move(supervision);
  thread_ = std::thread(&Runner::Loop, this);
}

void Runner::Loop() {
  SetLogConnector(name_);
  const CommandScope scope([this] { return InvocationOf(name_, config_.sources()); });
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return due_ || finishing_; });
    if (finishing_) return;
    due_ = false;
    clock_.ClearStop();
    status_->Enter(ConnectorState::kStarting);
    const TargetState target = target_;
    const bool is_retry = failure_.has_value();
    lock.unlock();
    const absl::Time start = clock_.Now();
    absl::Status outcome = RunOnce(target, is_retry);
    if (Classify(outcome) == Fault::kStop) outcome = absl::OkStatus();
    if (!is_retry || clock_.Now() - start > 2 * kLongestRetryPause) retry_pauses_.Reset();
    lock.lock();
    Conclude(outcome);
    const bool waits = !due_;
    const bool follows_pause = target != TargetState::kRunning && shares_pause_ && outcome.ok();
    lock.unlock();
    if (!follows_pause) connector_.reset();
    if (waits && follows_pause) AwaitResume(target);
    if (waits && !outcome.ok() && supervision_.retries) AwaitRetry(outcome);
    connector_.reset();
    lock.lock();
  }
}

// With the lock held.
void Runner::Conclude(const absl::Status& outcome) {
  const ConnectorState reached = status_->view().state;
  status_->Enter(ConnectorState::kStarting);
  if (!outcome.ok() && outcome != failure_) {
    LogError(DescribeFailure(outcome));
    if (supervision_.retries && !due_ && !config_.summary()->snapshot_only) {
      LogInfo("the connector stays up, and goes on ",
              Classify(outcome) == Fault::kGap ? "after `walpost recover`" : "once that is fixed");
    }
  }
  if (!due_ && IsPause(reached)) {
    // The relay has met a pause in the position topic.
    target_ = reached == ConnectorState::kPaused ? TargetState::kPaused : TargetState::kStopped;
    shares_pause_ = true;
    Interrupt(/*for_good=*/false);
  }
  due_ |= connector_ != nullptr && connector_->must_reload;
  if (!due_) {
    // A retry that the end of the process cuts short has cured nothing.
    if (!outcome.ok()) {
      failure_ = outcome;
    } else if (reached != ConnectorState::kStarting || !process_.stop_requested()) {
      failure_.reset();
    }
    outcome_ = failure_.value_or(absl::OkStatus());
  }
  supervision_.ended();
}

absl::Status Runner::RunOnce(TargetState target, bool is_retry) {
  // A connector that is not to run still needs its settings, so that its slot is watched.
  bool is_news = !is_retry;
  if (connector_ == nullptr) {
    is_news |= Renew(clock_).value_or(false);
    RETURN_IF_ERROR(PrepareWhenStoresAnswer());
  }
  if (target != TargetState::kRunning) {
    if (const absl::Status stored = StoreOrder(); !stored.ok())
      LogWarning("cannot store the pause yet: ", stored.message());
    LogInfo("the connector ", name_, " is ", target == TargetState::kPaused ? "paused" : "stopped");
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(StoreResume());
  if (is_news) LogStart(name_, *connector_);
  connector_->has_started = is_retry && has_started_;
  const absl::Status outcome = connector_->Run();
  has_started_ = connector_->has_started;
  if (outcome.ok()) LogInfo("stopped");
  return outcome;
}

absl::StatusOr<bool> Runner::Renew(const Clock& clock) {
  return config_.Renew(clock, [&](Connector& next) -> absl::Status {
    if (!next.sources.posted && next.settings.name != name_) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the file now names the connector ", next.settings.name, ", which takes a reload"));
    }
    RETURN_IF_ERROR(supervision_.find_conflict(ConnectorConfig::Summary::Of(next)));
    return JudgeSuccessor(next);
  });
}

absl::Status Runner::JudgeSuccessor(Connector& next) const {
  if (next.sources.posted || next.settings.name == name_)
    RETURN_IF_ERROR(
        CheckHandsOverTo({ConnectorConfig::Summary::Of(next), next.sources, next.clock}));
  // A connector that has failed has nothing else to lose, and its cure may take several steps.
  if (health().state == ConnectorState::kFailed) return absl::OkStatus();
  return CheckSuccessor(next, config_);
}

absl::Status Runner::CheckHandsOverTo(const Successor& next) const {
  const bool has_failed = health().state == ConnectorState::kFailed;
  return CheckKeepsPosition(next, config_, has_failed, IsAtGap());
}

bool Runner::IsAtGap() const {
  const std::lock_guard lock(mutex_);
  return failure_ && Classify(*failure_) == Fault::kGap;
}

// With the lock held.
void Runner::Interrupt(bool for_good) {
  due_ = true;
  outcome_.reset();
  failure_.reset();
  clock_.RequestStop(for_good);
  wake_.notify_one();
}

absl::Status Runner::SetTargetState(TargetState target) {
  const Health before = health();
  bool stored = false;
  const bool reaches_kafka = before.ready || before.state == ConnectorState::kHeld;
  if (!config_.sources().posted && reaches_kafka && this->target() == TargetState::kRunning) {
    if (before.state == ConnectorState::kStandby && !config_.summary()->slot &&
        target != TargetState::kRunning) {
      return Conflict("This is a standby; ask the relay that polls, and this one follows");
    }
    // Before the relay lets go, or a standby would carry on. If Kafka is down, the thread does it
    // later.
    const absl::StatusOr<std::unique_ptr<Connector>> connector = config_.LoadCopy(process_);
    stored = connector.ok() && StoreTarget(**connector, target).ok();
  }
  const std::lock_guard lock(mutex_);
  if (std::exchange(target_, target) == target) return absl::OkStatus();
  target_unstored_ = shares_pause_ && !stored;
  Interrupt(/*for_good=*/target == TargetState::kStopped);
  return absl::OkStatus();
}

absl::StatusOr<bool> Runner::Reload() {
  ASSIGN_OR_RETURN(const bool changed, Renew(process_));
  const std::lock_guard lock(mutex_);
  if (changed) {
    Interrupt(/*for_good=*/false);
  } else if (outcome_ && !outcome_->ok()) {
    const std::optional<absl::Status> failure = failure_;
    Interrupt(/*for_good=*/false);
    failure_ = failure;
  }
  return changed;
}

absl::Status Runner::Restart() {
  ASSIGN_OR_RETURN(const bool changed, Renew(process_));
  if (!changed && target() == TargetState::kRunning && health().ready) {
    // Its providers may give something else by now.
    ASSIGN_OR_RETURN(const std::unique_ptr<Connector> next, config_.LoadCopy(process_));
    RETURN_IF_ERROR(next->Probe());
  }
  const std::lock_guard lock(mutex_);
  if (changed || target_ == TargetState::kRunning) Interrupt(/*for_good=*/false);
  return absl::OkStatus();
}

void Runner::Finish(bool for_good) {
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
    Interrupt(for_good);
  }
  if (thread_.joinable()) thread_.join();
}

void Runner::Observe() {
  const std::shared_ptr<const ConnectorConfig::Summary> summary = config_.summary();
  const Health now = health();
  lag_.Observe(summary->snapshot_only ? std::nullopt : summary->slot,
               status_->event_metrics.size_bytes().count(), now.ready);
  alarm_.Observe(name_, now, clock_.Now());
  if (backlog_ && backlog_->settings() != summary->polled) backlog_.reset();
  if (!backlog_ && summary->polled) backlog_.emplace(summary->polled, *status_, lag_.clock());
  const std::lock_guard lock(mutex_);
  silent_seconds_ = clock_.TakeSignOfLife() || outcome_ ? 0 : silent_seconds_ + 1;
  if (failure_ && status_->view().state != ConnectorState::kStarting) failure_.reset();
}

TargetState Runner::target() const {
  const std::lock_guard lock(mutex_);
  return target_;
}

std::optional<absl::Status> Runner::outcome() const {
  const std::lock_guard lock(mutex_);
  return outcome_;
}

Health Runner::health() const {
  HealthFacts facts = {.pending = status_->event_metrics.pending(),
                       .now_us = clock_.WallTimeUs(),
                       .slot = lag_.Outlook()};
  std::optional<absl::Status> failure;
  bool pause_unstored = false;
  {
    const std::lock_guard lock(mutex_);
    facts.target = target_;
    facts.restarting = due_ && target_ == TargetState::kRunning;
    facts.outcome = outcome_;
    facts.retries = supervision_.retries;
    failure = failure_;
    pause_unstored = target_unstored_ && target_ != TargetState::kRunning && outcome_;
    facts.silent_seconds = silent_seconds_;
    facts.connector_status = status_->view();
  }
  // A pause that the relay has met counts once the runner has taken it up.
  if (IsPause(facts.connector_status.state))
    facts.connector_status.state = ConnectorState::kStarting;
  facts.now = clock_.Now();
  Health health = Diagnose(facts);
  // So that an alert on the failure does not start over with each retry.
  if (failure && health.state == ConnectorState::kStarting) {
    facts.outcome = failure;
    health = Diagnose(facts);
  }
  if (pause_unstored)
    health.problem += "; Kafka has not stored the pause yet, so a restart would end it";
  health.problem = config_.Redact(health.problem);
  for (Warning& warning : health.warnings) warning.problem = config_.Redact(warning.problem);
  CompleteCommands(name_, config_.sources(), health);
  return health;
}

ConnectorReading Runner::Read() const {
  ConnectorReading reading = {.name = name_,
                              .topic_prefix = config_.summary()->topic_prefix,
                              .now_us = clock_.WallTimeUs(),
                              .health = health(),
                              .view = status_->view(),
                              .events = status_->event_metrics,
                              .pending = status_->event_metrics.pending(),
                              .slot = lag_.ReadSlot(),
                              .polls = config_.summary()->polled != nullptr,
                              .counting_since_us = counting_since_us_};
  std::optional<ConnectorStatus::Backlog>& backlog = reading.view.backlog;
  if (backlog && !(reading.polls && backlog->IsCurrent(clock_.Now()))) backlog.reset();
  // A relay that cannot deliver reads nothing, and so cannot know how old its oldest event is. If
  // the slot is behind, the time when the trouble began stands in for that.
  if (reading.pending.oldest_commit_us == 0 && !reading.health.ready)
    reading.pending.oldest_commit_us = lag_.blocked_since_us();
  return reading;
}

}  // namespace walpost

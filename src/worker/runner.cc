#include "walpost/worker/runner.h"

#include "absl/strings/str_replace.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/http/server.h"

namespace walpost {

Runner::Runner(std::string name, ConfigSources sources, const Clock& process, absl::Status fault)
    : name_(std::move(name)),
      config_(std::move(sources), std::move(fault)),
      clock_(process),
      lag_(process) {}

absl::Status Runner::Prepare() {
  absl::StatusOr<std::unique_ptr<Connector>> loaded = config_.Load(clock_);
  if (Classify(loaded.status()) == Fault::kNoAnswer && name_.empty()) {
    // The connector waits for its secret store under the name that its file gives it.
    ConfigSources file = config_.sources();
    file.offline = true;
    ASSIGN_OR_RETURN(const Settings settings, LoadSettings(file));
    name_ = settings.name;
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

void Runner::Start(TargetState target, std::function<void()> ended) {
  const std::lock_guard lock(mutex_);
  target_ = target;
  ended_ = std::move(ended);
  thread_ = std::thread(&Runner::Loop, this);
}

void Runner::Loop() {
  SetLogConnector(name_);
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return due_ || finishing_; });
    if (finishing_) return;
    due_ = false;
    clock_.ClearStop();
    status_->Enter(ConnectorState::kStarting);
    const TargetState target = target_;
    lock.unlock();
    absl::Status outcome = RunOnce(target);
    if (!outcome.ok()) LogError(DescribeFailure(outcome));
    const bool reloads = connector_ != nullptr && connector_->must_reload;
    connector_.reset();
    status_->Enter(ConnectorState::kStarting);
    lock.lock();
    due_ |= reloads;
    if (!due_) outcome_ = std::move(outcome);
    ended_();
  }
}

absl::Status Runner::RunOnce(TargetState target) {
  // A connector that is not to run still needs its settings, so that its slot is watched.
  if (connector_ == nullptr) {
    absl::Status prepared = PrepareWhenStoresAnswer();
    if (!prepared.ok()) return Classify(prepared) == Fault::kStop ? absl::OkStatus() : prepared;
  }
  if (target != TargetState::kRunning) {
    LogInfo("the connector ", name_, " is ", target == TargetState::kPaused ? "paused" : "stopped");
    return absl::OkStatus();
  }
  const Settings& settings = connector_->settings;
  LogInfo("walpost " WALPOST_VERSION " starts the connector ", name_, ": database ",
          settings.database.name,
          connector_->uses_slot() ? ", slot " + settings.database.slot_name : ", polling", ", ",
          settings.exactly_once ? "exactly-once" : "at-least-once");
  for (const std::string& warning : connector_->warnings) LogWarning(warning);
  for (const std::string& note : connector_->pipeline->Notes()) LogInfo(note);
  RETURN_IF_ERROR(connector_->Run());
  LogInfo("stopped");
  return absl::OkStatus();
}

void Runner::Interrupt(bool for_good) {
  due_ = true;
  outcome_.reset();
  clock_.RequestStop(for_good);
  wake_.notify_one();
}

void Runner::SetTargetState(TargetState target) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(target_, target) != target)
    Interrupt(/*for_good=*/target == TargetState::kStopped);
}

void Runner::Restart() {
  const std::lock_guard lock(mutex_);
  if (target_ == TargetState::kRunning) Interrupt(/*for_good=*/false);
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
  lag_.Observe(config_.summary()->slot, status_->event_metrics.size_bytes().count(),
               health().ready);
  const std::lock_guard lock(mutex_);
  silent_seconds_ = clock_.TakeSignOfLife() || outcome_ ? 0 : silent_seconds_ + 1;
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
                       .command_line = config_.CommandLine()};
  {
    const std::lock_guard lock(mutex_);
    facts.target = target_;
    facts.restarting = due_ && target_ == TargetState::kRunning;
    facts.outcome = outcome_;
    facts.silent_seconds = silent_seconds_;
    facts.connector_status = status_->view();
  }
  Health health = Diagnose(facts);
  health.problem = config_.Redact(health.problem);
  absl::StrReplaceAll({{"/NAME/", "/" + EncodeSegment(name_) + "/"}}, &health.cure);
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
                              .slot = lag_.ReadSlot()};
  // A relay that cannot deliver reads nothing, and so cannot know how old its oldest event is. If
  // the slot is behind, the time when the trouble began stands in for that.
  if (reading.pending.oldest_commit_us == 0 && !reading.health.ready)
    reading.pending.oldest_commit_us = lag_.blocked_since_us();
  return reading;
}

}  // namespace walpost

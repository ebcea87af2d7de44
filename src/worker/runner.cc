#include "walpost/worker/runner.h"

#include "absl/strings/str_replace.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/config/posted.h"
#include "walpost/config/text_file.h"
#include "walpost/http/server.h"
#include "walpost/ops/commands.h"

namespace walpost {
namespace {

constexpr size_t kHistorySamples = 15 * 60;
constexpr absl::Duration kSlotPeriod = absl::Seconds(1);

std::string CommandLineOf(const ConfigSources& sources) {
  std::string line = ShellWord(sources.connector_path);
  if (!sources.worker_path.empty())
    absl::StrAppend(&line, " --worker ", ShellWord(sources.worker_path));
  if (!sources.bootstrap_servers.empty())
    absl::StrAppend(&line, " --bootstrap-servers ", ShellWord(sources.bootstrap_servers));
  // Their values may be secret.
  return sources.overrides.empty() ? line : line + " --set ...";
}

}  // namespace

Runner::Runner(std::string name, ConfigSources sources, const Clock& process, absl::Status fault)
    : name_(std::move(name)),
      sources_(std::move(sources)),
      process_(process),
      fault_(std::move(fault)) {}

absl::Status Runner::Prepare() {
  RETURN_IF_ERROR(fault_);
  Profile profile = *this->profile();
  const auto publish = [&] {
    const std::lock_guard lock(mutex_);
    profile_ = std::make_shared<Profile>(profile);
  };
  if (sources_.posted) {
    ASSIGN_OR_RETURN(profile.references, CheckReferences(sources_));
    publish();
  }
  ASSIGN_OR_RETURN(connector_, Connector::Load(sources_, *this));
  connector_->connector_status = connector_status_;
  const Settings& settings = connector_->settings;
  if (name_.empty()) name_ = settings.name;
  profile.topic_prefix = settings.topic_prefix;
  profile.position_topic = settings.kafka.position_topic;
  profile.slot = connector_->uses_slot() ? std::optional(settings.database) : std::nullopt;
  profile.masked = settings.masked;
  publish();
  return absl::OkStatus();
}

absl::Status Runner::Probe() {
  const absl::Status status =
      connector_->uses_slot()
          ? connector_->source->Connect()
          : Connection::OpenPrimary(connector_->settings.database, *this).status();
  connector_->source->Disconnect();
  return status;
}

absl::StatusOr<std::unique_ptr<Connector>> Runner::LoadCopy(const Clock& clock) const {
  if (sources_.posted) RETURN_IF_ERROR(CheckReferences(sources_).status());
  return Connector::Load(sources_, clock);
}

void Runner::Start(Target target, std::function<void()> ended) {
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
    interrupted_ = false;
    connector_status_->Enter(Phase::kStarting);
    const Target target = target_;
    lock.unlock();
    absl::Status outcome = RunOnce(target);
    ExitFor(outcome);
    connector_.reset();
    connector_status_->Enter(Phase::kStarting);
    lock.lock();
    if (!due_) outcome_ = std::move(outcome);
    ended_();
  }
}

absl::Status Runner::RunOnce(Target target) {
  // A connector that is not to run still needs its settings, so that its slot is watched.
  if (connector_ == nullptr) RETURN_IF_ERROR(Prepare());
  if (target != Target::kRunning) {
    LogInfo("the connector ", name_, " is ", target == Target::kPaused ? "paused" : "stopped");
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

bool Runner::stop_requested() const {
  moved_.store(true, std::memory_order_relaxed);
  return interrupted_ || process_.stop_requested();
}

void Runner::Interrupt(bool for_good) {
  due_ = true;
  outcome_.reset();
  for_good_ = for_good;
  interrupted_ = true;
  wake_.notify_one();
}

void Runner::SetTargetState(Target target) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(target_, target) != target) Interrupt(/*for_good=*/target == Target::kStopped);
}

void Runner::Restart() {
  const std::lock_guard lock(mutex_);
  if (target_ == Target::kRunning) Interrupt(/*for_good=*/false);
}

void Runner::Finish(bool for_good) {
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
    Interrupt(for_good);
  }
  if (thread_.joinable()) thread_.join();
}

void Runner::Watch() {
  const std::shared_ptr<const Profile> now = profile();
  if (watched_ != nullptr && watched_->slot && now->slot &&
      watched_->slot->connection == now->slot->connection &&
      watched_->slot->slot_name == now->slot->slot_name) {
    return;
  }
  watched_ = now;
  std::unique_ptr<SlotWatcher> watcher;
  if (now->slot) {
    const auto open = [now](const Clock& clock) {
      return Connection::OpenPrimary(*now->slot, clock);
    };
    watcher = std::make_unique<SlotWatcher>(open, now->slot->slot_name, kSlotPeriod, process_);
  }
  const std::lock_guard lock(mutex_);
  watcher_.swap(watcher);
}

void Runner::Observe() {
  Watch();
  Sample sample = {WallTimeUs(), connector_status_->event_metrics.size_bytes().count()};
  if (const auto server = ReadSlot(); server && server->ok() && !(*server)->slots.empty())
    sample.lag_bytes = (*server)->slots.front().lag_bytes;
  const bool blocked = !health().ready && sample.lag_bytes != 0;
  const std::lock_guard lock(mutex_);
  if (!blocked || blocked_since_us_ == 0) blocked_since_us_ = blocked ? sample.time_us : 0;
  silent_seconds_ = moved_.exchange(false) || outcome_ ? 0 : silent_seconds_ + 1;
  if (history_.size() == kHistorySamples) history_.pop_front();
  history_.push_back(sample);
}

std::string Runner::Redact(absl::string_view message) const {
  return absl::StrReplaceAll(message, profile()->references);
}

Target Runner::target() const {
  const std::lock_guard lock(mutex_);
  return target_;
}

std::optional<absl::Status> Runner::outcome() const {
  const std::lock_guard lock(mutex_);
  return outcome_;
}

Health Runner::health() const {
  Symptoms symptoms = {.pending = connector_status_->event_metrics.pending(),
                       .now_us = WallTimeUs(),
                       .command_line = CommandLineOf(sources_)};
  {
    const std::lock_guard lock(mutex_);
    symptoms.target = target_;
    symptoms.restarting = due_ && target_ == Target::kRunning;
    symptoms.outcome = outcome_;
    symptoms.silent_seconds = silent_seconds_;
    symptoms.connector_status = connector_status_->view();
  }
  Health health = Diagnose(symptoms);
  health.problem = Redact(health.problem);
  absl::StrReplaceAll({{"/NAME/", "/" + EncodeSegment(name_) + "/"}}, &health.cure);
  return health;
}

EventMetrics::Pending Runner::pending() const {
  EventMetrics::Pending pending = connector_status_->event_metrics.pending();
  if (pending.oldest_commit_us != 0 || health().ready) return pending;
  const std::lock_guard lock(mutex_);
  pending.oldest_commit_us = blocked_since_us_;
  return pending;
}

std::shared_ptr<const Profile> Runner::profile() const {
  const std::lock_guard lock(mutex_);
  return profile_;
}

std::optional<absl::StatusOr<ServerSlots>> Runner::ReadSlot() const {
  const std::lock_guard lock(mutex_);
  if (watcher_ == nullptr) return std::nullopt;
  return watcher_->Latest();
}

std::vector<Runner::Sample> Runner::History(int64_t after_us) const {
  const std::lock_guard lock(mutex_);
  std::vector<Sample> samples;
  for (const Sample& sample : history_) {
    if (sample.time_us > after_us) samples.push_back(sample);
  }
  return samples;
}

std::map<std::string, int64_t> Runner::CountByTopic() const {
  std::map<std::string, int64_t> events;
  for (const EventMetrics::Published& series : connector_status_->event_metrics.published())
    events[series.topic] += series.events;
  return events;
}

std::vector<std::string> Runner::Topics() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> topics;
  for (const auto& [topic, events] : CountByTopic()) {
    const auto before = events_at_reset_.find(topic);
    if (topic != EventMetrics::kOther &&
        events > (before == events_at_reset_.end() ? 0 : before->second))
      topics.push_back(topic);
  }
  return topics;
}

void Runner::ResetTopics() {
  const std::lock_guard lock(mutex_);
  events_at_reset_ = CountByTopic();
}

}  // namespace walpost

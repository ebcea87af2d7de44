#include "walpost/worker/supervisor.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr size_t kMaxConnectors = 200;
// Connectors see a stop by themselves. Waking more often would be a fifth of the idle cost.
constexpr absl::Duration kStopPoll = absl::Milliseconds(500);
// The first look comes late enough not to compete with the connectors' own first connections.
constexpr absl::Duration kFirstObservation = absl::Milliseconds(200);

bool ShareSlot(const ConnectorConfig::Summary& a, const ConnectorConfig::Summary& b) {
  return a.slot && b.slot && a.slot->slot_name == b.slot->slot_name &&
         a.slot->connection.at("host") == b.slot->connection.at("host") &&
         a.slot->connection.at("port") == b.slot->connection.at("port");
}

}  // namespace

absl::Status Supervisor::Load(const std::vector<std::string>& paths) {
  for (SavedConnector& saved : store_ ? store_->Load() : std::vector<SavedConnector>()) {
    ConfigSources sources = common_;
    sources.connector_path = store_->PathOf(saved.name);
    sources.posted = std::move(saved.config);
    auto runner = std::make_shared<Runner>(saved.name, std::move(sources), clock_, saved.fault);
    // A fault is found again, and reported, when it starts.
    runner->Prepare().IgnoreError();
    first_targets_[saved.name] = saved.target;
    runners_[saved.name] = std::move(runner);
  }
  for (const std::string& path : paths) {
    ConfigSources sources = common_;
    sources.connector_path = path;
    auto runner = std::make_shared<Runner>("", std::move(sources), clock_);
    // While its secret store is down, a connector's slot is unknown. If it turns out to be
    // another's, one of the two becomes a standby.
    const absl::Status prepared = runner->Prepare();
    if (Classify(prepared) != Fault::kNoAnswer) RETURN_IF_ERROR(prepared);
    absl::Status conflict = prepared.ok() ? FindConflict(*runner) : absl::OkStatus();
    if (const auto twin = runners_.find(runner->name()); twin != runners_.end()) {
      conflict = Conflict(ShareSlot(*runner->config().summary(), *twin->second->config().summary())
                              ? "another connector has the same name and slot.name: "
                              : "another connector has the same name: ",
                          twin->second->config().sources().connector_path, "; change one of them");
    }
    RETURN_IF_ERROR(Annotate(conflict, path));
    runners_[runner->name()] = runner;
  }
  return absl::OkStatus();
}

void Supervisor::Launch(Runner& runner, TargetState target) {
  runner.Start(target, [this] { ended_.notify_one(); });
}

std::vector<absl::Status> Supervisor::Run() {
  if (store_ || runners_.size() > 1) ShowLogConnectors();
  for (const auto& [name, runner] : runners_) Launch(*runner, first_targets_[name]);
  loading_.unlock();
  for (absl::Time next_look = clock_.Now() + kFirstObservation;;) {
    const std::vector<std::shared_ptr<Runner>> runners = All();
    const bool stopping = clock_.stop_requested();
    std::vector<absl::Status> outcomes;
    const auto is_over = [&](const std::shared_ptr<Runner>& runner) {
      const std::optional<absl::Status> outcome = runner->outcome();
      if (outcome && !store_) outcomes.push_back(*outcome);
      return outcome && (stopping || runner->target() == TargetState::kRunning);
    };
    if ((stopping || !store_) && absl::c_all_of(runners, is_over)) return outcomes;
    if (const absl::Time now = clock_.Now(); now >= next_look) {
      next_look = std::max(next_look + absl::Seconds(1), now);
      for (const std::shared_ptr<Runner>& runner : runners) runner->Observe();
    }
    std::unique_lock lock(mutex_);
    const absl::Duration pause = stopping ? kStopPoll / 10 : kStopPoll;
    ended_.wait_for(lock, absl::ToChronoMicroseconds(std::min(pause, next_look - clock_.Now())));
  }
}

absl::Status Supervisor::FindConflict(const Runner& candidate) const {
  const std::shared_ptr<const ConnectorConfig::Summary> own = candidate.config().summary();
  for (const std::shared_ptr<Runner>& runner : All()) {
    if (runner->name() == candidate.name()) continue;
    const std::shared_ptr<const ConnectorConfig::Summary> other = runner->config().summary();
    const char* shared = own->position_topic == other->position_topic ? "topic.prefix and slot.name"
                         : ShareSlot(*own, *other)                    ? "server and slot.name"
                                                                      : nullptr;
    if (shared == nullptr) continue;
    return Conflict("another connector has the same ", shared, ": ", runner->name(),
                    "; change one of them");
  }
  return absl::OkStatus();
}

absl::Status Supervisor::RequireSaved(const Runner* runner) const {
  if (runner != nullptr && !runner->config().sources().posted) {
    return Conflict("Connector ", runner->name(), " already exists, from the file ",
                    runner->config().sources().connector_path,
                    "; edit that, then restart the connector");
  }
  if (store_) return absl::OkStatus();
  return Conflict(
      "This walpost runs connector files only. Start it with --state-dir DIR to register others");
}

absl::StatusOr<std::shared_ptr<Runner>> Supervisor::Try(const std::string& name, Properties config,
                                                        std::string path) const {
  ConfigSources sources = common_;
  sources.connector_path = std::move(path);
  sources.posted = std::move(config);
  auto runner = std::make_shared<Runner>(name, std::move(sources), clock_);
  absl::Status status = runner->Prepare();
  if (status.ok()) {
    RETURN_IF_ERROR(FindConflict(*runner));
    status = Annotate(runner->Probe(), "`database.hostname`");
  }
  if (status.ok()) return runner;
  return BadRequest(runner->config().Redact(status.message()));
}

absl::Status Supervisor::Validate(const std::string& name, const Properties& config) const {
  return Try(name, config, "").status();
}

std::shared_ptr<Runner> Supervisor::Replace(const std::string& name,
                                            std::shared_ptr<Runner> runner) {
  const std::lock_guard lock(mutex_);
  runners_[name].swap(runner);
  if (runners_[name] == nullptr) runners_.erase(name);
  return runner;
}

absl::StatusOr<bool> Supervisor::Put(const std::string& name, Edit edit, TargetState target) {
  const std::lock_guard changing(changing_);
  const std::shared_ptr<Runner> old = Find(name).value_or(nullptr);
  RETURN_IF_ERROR(RequireSaved(old.get()));
  if (old == nullptr && All().size() >= kMaxConnectors) {
    return Conflict("This walpost has its limit of ", kMaxConnectors,
                    " connectors; start another for more");
  }
  const Properties* stored = old ? &*old->config().sources().posted : nullptr;
  ASSIGN_OR_RETURN(const Properties config, edit(stored));
  // Tools that put the same config again and again must not interrupt a sound stream.
  if (old && config == *stored && old->health().ready) return false;
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, Try(name, config, store_->PathOf(name)));
  if (old) target = old->target();
  RETURN_IF_ERROR(store_->Save({name, target, config}));
  LogInfo(old ? "updated" : "registered", " the connector ", name);
  Replace(name, runner);
  if (old) old->Finish(/*for_good=*/false);
  Launch(*runner, target);
  return old == nullptr;
}

absl::Status Supervisor::Delete(const std::string& name) {
  const std::lock_guard changing(changing_);
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, Find(name));
  RETURN_IF_ERROR(RequireSaved(runner.get()));
  RETURN_IF_ERROR(store_->Remove(name));
  Replace(name, nullptr);
  runner->Finish(/*for_good=*/true);
  const std::optional<DatabaseSettings> slot = runner->config().summary()->slot;
  if (!slot || slot->drop_slot_on_stop) {
    LogInfo("deleted the connector ", name);
  } else {
    LogWarning(
        "deleted the connector ", name, ". Its slot ", slot->slot_name,
        " keeps WAL until the connector is registered again, or retired with `walpost drop`");
  }
  return absl::OkStatus();
}

absl::Status Supervisor::SetTargetState(const std::string& name, TargetState target) {
  const std::lock_guard changing(changing_);
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, Find(name));
  if (const std::optional<Properties>& config = runner->config().sources().posted) {
    // A file that could not be read is not written over.
    if (config->empty()) return Conflict(runner->health().problem);
    RETURN_IF_ERROR(store_->Save({name, target, *config}));
  }
  runner->SetTargetState(target);
  return absl::OkStatus();
}

absl::Status Supervisor::WhileStopped(const std::string& name,
                                      absl::FunctionRef<absl::Status(Connector&)> job) {
  const std::lock_guard changing(changing_);
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, Find(name));
  if (runner->target() != TargetState::kStopped) {
    return BadRequest(
        "A connector must be STOPPED before its offsets can be changed; PUT to its /stop first");
  }
  for (const absl::Time deadline = clock_.Now() + absl::Seconds(30); !runner->outcome();) {
    if (clock_.Now() > deadline) return Conflict("The connector is still stopping");
    clock_.Sleep(absl::Milliseconds(20));
  }
  const absl::StatusOr<std::unique_ptr<Connector>> connector = runner->config().LoadCopy(clock_);
  const absl::Status status = connector.ok() ? job(**connector) : AsBadRequest(connector.status());
  if (status.ok()) return status;
  return MakeHttpError(HttpErrorOf(status), runner->config().Redact(status.message()));
}

absl::StatusOr<std::shared_ptr<Runner>> Supervisor::Find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = runners_.find(name);
  if (found != runners_.end()) return found->second;
  return NoSuchResource("Connector ", name, " not found");
}

std::vector<std::shared_ptr<Runner>> Supervisor::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Runner>> runners;
  runners.reserve(runners_.size());
  for (const auto& [name, runner] : runners_) runners.push_back(runner);
  return runners;
}

}  // namespace walpost

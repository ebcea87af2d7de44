#include "walpost/worker/supervisor.h"

#include <algorithm>
#include <future>

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/worker/hangup.h"
#include "walpost/worker/validation.h"

namespace walpost {
namespace {

constexpr size_t kMaxConnectors = 200;
// Connectors see a stop by themselves. Waking more often would be a fifth of the idle cost.
constexpr absl::Duration kStopPoll = absl::Milliseconds(500);
// The first look comes late enough not to compete with the connectors' own first connections.
constexpr absl::Duration kFirstObservation = absl::Milliseconds(200);

}  // namespace

// The runners' threads call back, so they end before any member does.
Supervisor::~Supervisor() {
  for (const std::shared_ptr<Runner>& runner : All()) runner->Finish(/*for_good=*/false);
}

absl::Status Supervisor::Load(std::vector<std::string> arguments) {
  arguments_ = std::move(arguments);
  ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                   ListConnectorFiles(arguments_, common_.worker_path));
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
    ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, PrepareFile(path));
    RETURN_IF_ERROR(Annotate(FindRoomFor(*runner, /*leaving=*/{}), path));
    runners_[runner->name()] = runner;
  }
  if (runners_.empty() && !store_)
    LogWarning("there is no connector file yet; add one, and reload");
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Runner>> Supervisor::PrepareFile(const std::string& path) const {
  ConfigSources sources = common_;
  sources.connector_path = path;
  auto runner = std::make_shared<Runner>("", std::move(sources), clock_);
  // While its secret store is down, a connector's slot is unknown. If it turns out to be another's,
  // one of the two becomes a standby.
  const absl::Status prepared = runner->Prepare();
  if (Classify(prepared) != Fault::kNoAnswer) RETURN_IF_ERROR(prepared);
  return runner;
}

absl::Status Supervisor::FindRoomFor(const Runner& newcomer,
                                     const std::vector<std::shared_ptr<Runner>>& leaving) const {
  const std::shared_ptr<const ConnectorConfig::Summary> own = newcomer.config().summary();
  const std::shared_ptr<Runner> twin = Find(newcomer.name()).value_or(nullptr);
  if (twin == nullptr || absl::c_linear_search(leaving, twin))
    return FindConflict(newcomer.name(), *own, leaving);
  return Conflict(own->SharesSlotWith(*twin->config().summary())
                      ? "another connector has the same name and slot.name: "
                      : "another connector has the same name: ",
                  twin->config().sources().connector_path, "; change one of them");
}

void Supervisor::Launch(Runner& runner, TargetState target) {
  const auto find_conflict = [this, &runner](const ConnectorConfig::Summary& next) {
    return FindConflict(runner.name(), next);
  };
  runner.Start(target, {[this] { ended_.notify_one(); }, find_conflict, retries_});
}

// A process that only takes a snapshot is a job, and whoever started it waits for its exit code.
bool Supervisor::IsDone(const Runner& runner, const absl::Status& outcome) const {
  return runner.target() == TargetState::kRunning &&
         (outcome.ok() || !retries_ || runner.config().summary()->snapshot_only);
}

std::vector<absl::Status> Supervisor::Run() {
  if (store_ || runners_.size() > 1) ShowLogConnectors();
  for (const auto& [name, runner] : runners_) Launch(*runner, first_targets_[name]);
  loading_.unlock();
  // On a thread of its own, since it waits for servers.
  std::future<ReloadReport> reload;
  for (absl::Time next_look = clock_.Now() + kFirstObservation;;) {
    const bool stopping = clock_.stop_requested();
    const bool reloading =
        reload.valid() && reload.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    // Halfway through a change, the connectors that are left may all be done.
    const bool settled = std::unique_lock(changing_, std::try_to_lock).owns_lock();
    const std::vector<std::shared_ptr<Runner>> runners = All();
    std::vector<absl::Status> outcomes;
    const auto is_over = [&](const std::shared_ptr<Runner>& runner) {
      const std::optional<absl::Status> outcome = runner->outcome();
      if (outcome && !store_) outcomes.push_back(*outcome);
      return outcome && (stopping || IsDone(*runner, *outcome));
    };
    if ((stopping || (!store_ && settled && !runners.empty())) && absl::c_all_of(runners, is_over))
      return outcomes;
    if (!stopping && !reloading && TakeHangup())
      reload = std::async(std::launch::async, &Supervisor::Reload, this);
    if (const absl::Time now = clock_.Now(); now >= next_look) {
      next_look = std::max(next_look + absl::Seconds(1), now);
      for (const std::shared_ptr<Runner>& runner : runners) runner->Observe();
    }
    std::unique_lock lock(mutex_);
    const absl::Duration pause = stopping ? kStopPoll / 10 : kStopPoll;
    ended_.wait_for(lock, absl::ToChronoMicroseconds(std::min(pause, next_look - clock_.Now())));
  }
}

absl::Status Supervisor::FindConflict(const std::string& name, const ConnectorConfig::Summary& own,
                                      const std::vector<std::shared_ptr<Runner>>& leaving) const {
  for (const std::shared_ptr<Runner>& runner : All()) {
    if (runner->name() == name || absl::c_linear_search(leaving, runner)) continue;
    const char* shared = own.FindShared(*runner->config().summary());
    if (shared == nullptr) continue;
    return Conflict("another connector has the same ", shared, ": ", runner->name(),
                    "; change one of them");
  }
  return absl::OkStatus();
}

absl::Status Supervisor::RequireSaved(const Runner* runner) const {
  if (runner != nullptr && !runner->config().sources().posted) {
    return Conflict("Connector ", runner->name(), " already exists, from the file ",
                    runner->config().sources().connector_path, "; edit that, then reload");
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
    RETURN_IF_ERROR(FindConflict(name, *runner->config().summary()));
    status = Annotate(runner->Probe(), "`database.hostname`");
  } else if (Classify(status) != Fault::kNoAnswer) {
    const std::vector<std::string> faults =
        FindPostedFaults(runner->config().sources(), /*ask_brokers=*/false, clock_);
    if (!faults.empty()) return BadRequest(JoinFaults(faults));
  }
  if (status.ok()) return runner;
  return BadRequest(runner->config().Redact(status.message()));
}

std::vector<std::string> Supervisor::Validate(const std::string& name,
                                              const Properties& config) const {
  ConfigSources sources = common_;
  sources.posted = config;
  std::vector<std::string> faults = FindPostedFaults(sources, /*ask_brokers=*/true, clock_);
  Runner runner(name, std::move(sources), clock_);
  const absl::Status conflict =
      runner.Prepare().ok() ? FindConflict(name, *runner.config().summary()) : absl::OkStatus();
  if (!conflict.ok()) faults.emplace_back(conflict.message());
  return faults;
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
  if (old) {
    const ConnectorConfig& next = runner->config();
    const absl::Status kept = old->CheckHandsOverTo({*next.summary(), next.sources(), clock_});
    if (!kept.ok())
      return BadRequest("The config is refused: ", old->config().Redact(kept.message()));
    old->config().summary()->WarnIfSlotIsLeft(*next.summary());
    target = old->target();
  }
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
    LogWarning("deleted the connector ", name, ". Its slot ", slot->slot_name,
               " keeps WAL until the connector is registered again, or its config is given to the "
               "drop command");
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
  return runner->SetTargetState(target);
}

absl::Status Supervisor::Restart(const std::string& name) {
  const std::lock_guard changing(changing_);
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, Find(name));
  const absl::Status status = runner->Restart();
  if (status.ok()) return status;
  return BadRequest("Connector ", name, " was not restarted, and keeps its config: ",
                    runner->config().Redact(status.message()));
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

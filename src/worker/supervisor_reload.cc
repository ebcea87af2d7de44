// Brings the connectors in line with their files.
#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/worker/supervisor.h"

namespace walpost {
namespace {

const std::string& PathOf(const Runner& runner) { return runner.config().sources().connector_path; }

// Whether it is the same connector, in another file or under another name.
bool CarriesOn(const Runner& newcomer, const Runner& old) {
  return newcomer.name() == old.name() ||
         newcomer.config().summary()->FindShared(*old.config().summary()) != nullptr;
}

std::string Summarize(const ReloadReport& report) {
  std::vector<std::string> parts;
  const auto add = [&](const char* verb, const std::vector<std::string>& names) {
    if (!names.empty()) parts.push_back(absl::StrCat(verb, " ", absl::StrJoin(names, ", ")));
  };
  add("added", report.added);
  add("changed", report.changed);
  add("removed", report.removed);
  parts.push_back(absl::StrCat(report.unchanged.size(), " unchanged"));
  parts.push_back(absl::StrCat(report.refused.size(), " refused"));
  return absl::StrJoin(parts, "; ");
}

}  // namespace

// One reload, while `changing_` is held.
class Supervisor::Reloader {
 public:
  explicit Reloader(Supervisor& supervisor) : supervisor_(supervisor) {}

  ReloadReport Run() && {
    for (const RunnerPtr& runner : supervisor_.All()) {
      // The worker's file is part of a registered connector's config too.
      if (runner->config().sources().posted) {
        Renew(*runner);
      } else {
        unclaimed_[PathOf(*runner)] = runner;
      }
    }
    const absl::StatusOr<std::vector<std::string>> paths =
        ListConnectorFiles(supervisor_.arguments_, supervisor_.common_.worker_path);
    if (!paths.ok()) {
      RefuseStray("", paths.status());
      return std::move(report_);
    }
    for (const std::string& path : *paths) {
      if (!WasRemoved(path) || HasConnectorsBelow(path)) Sort(path);
    }
    for (const RunnerPtr& newcomer : newcomers_) Admit(newcomer);
    for (const auto& [path, runner] : unclaimed_) Remove(*runner);
    return std::move(report_);
  }

 private:
  using RunnerPtr = std::shared_ptr<Runner>;

  // A folder that is missing is no sign that its connectors are unwanted.
  bool HasConnectorsBelow(const std::string& path) const {
    const std::string folder = path.ends_with('/') ? path : path + "/";
    return absl::c_any_of(unclaimed_,
                          [&](const auto& entry) { return entry.first.starts_with(folder); });
  }

  // The file is a running connector's, under the same name, or else a newcomer's.
  void Sort(const std::string& path) {
    const auto found = unclaimed_.find(path);
    const RunnerPtr own = found == unclaimed_.end() ? nullptr : found->second;
    if (own == nullptr || own->config().drift().differs) {
      const absl::StatusOr<RunnerPtr> next = supervisor_.PrepareFile(path);
      if (!next.ok() && own == nullptr) return RefuseStray(path, next.status());
      if (next.ok() && (own == nullptr || (*next)->name() != own->name()))
        return newcomers_.push_back(*next);
    }
    unclaimed_.erase(path);
    Renew(*own);
  }

  void Renew(Runner& runner) {
    const absl::StatusOr<bool> changed = runner.Reload();
    if (changed.ok())
      return (*changed ? report_.changed : report_.unchanged).push_back(runner.name());
    report_.refused.push_back({PathOf(runner), runner.config().Redact(changed.status().message())});
  }

  // The connectors whose file, name or slot `newcomer` takes.
  std::vector<RunnerPtr> FindPredecessors(const Runner& newcomer) const {
    std::vector<RunnerPtr> found;
    for (const auto& [path, runner] : unclaimed_) {
      if (path == PathOf(newcomer) || CarriesOn(newcomer, *runner)) found.push_back(runner);
    }
    return found;
  }

  absl::Status Judge(const Runner& newcomer, const std::vector<RunnerPtr>& predecessors) const {
    RETURN_IF_ERROR(supervisor_.FindRoomFor(newcomer, predecessors));
    for (const RunnerPtr& old : predecessors) {
      ASSIGN_OR_RETURN(const auto next, newcomer.config().LoadCopy(supervisor_.clock_));
      RETURN_IF_ERROR(old->JudgeSuccessor(*next));
    }
    return absl::OkStatus();
  }

  void Admit(const RunnerPtr& newcomer) {
    const std::vector<RunnerPtr> predecessors = FindPredecessors(*newcomer);
    for (const RunnerPtr& old : predecessors) unclaimed_.erase(PathOf(*old));
    if (const absl::Status fault = Judge(*newcomer, predecessors); !fault.ok()) {
      for (const RunnerPtr& old : predecessors) old->config().Refuse(fault);
      return Refuse(PathOf(*newcomer), fault);
    }
    TargetState target = TargetState::kRunning;
    for (const RunnerPtr& old : predecessors) {
      if (CarriesOn(*newcomer, *old)) target = old->target();
      old->Finish(/*for_good=*/false);
      old->config().summary()->WarnIfSlotIsLeft(*newcomer->config().summary());
      if (old->name() == newcomer->name()) continue;
      supervisor_.Replace(old->name(), nullptr);
      report_.removed.push_back(old->name());
    }
    if (!supervisor_.All().empty()) ShowLogConnectors();
    supervisor_.Launch(*newcomer, target);
    const bool replaces = supervisor_.Replace(newcomer->name(), newcomer) != nullptr;
    (replaces ? report_.changed : report_.added).push_back(newcomer->name());
  }

  void Remove(Runner& runner) {
    if (has_stray_) {
      // A file that cannot be read may be this connector's, under another name.
      const absl::Status why = absl::FailedPreconditionError(
          "its file is gone, but it is not removed while another file cannot be loaded");
      runner.config().Refuse(why);
      return report_.refused.push_back({PathOf(runner), std::string(why.message())});
    }
    supervisor_.Replace(runner.name(), nullptr);
    runner.Finish(/*for_good=*/false);
    report_.removed.push_back(runner.name());
    runner.config().summary()->WarnIfSlotIsLeft({});
  }

  void Refuse(const std::string& path, const absl::Status& why) {
    LogError("not loading ", path.empty() ? "any file" : path, ": ", why.message());
    report_.refused.push_back({path, std::string(why.message())});
  }

  void RefuseStray(const std::string& path, const absl::Status& why) {
    has_stray_ = true;
    Refuse(path, why);
  }

  Supervisor& supervisor_;
  ReloadReport report_;
  std::map<std::string, RunnerPtr> unclaimed_;  // By path: no file has been matched to them yet.
  std::vector<RunnerPtr> newcomers_;
  bool has_stray_ = false;
};

ReloadReport Supervisor::Reload() {
  const std::lock_guard changing(changing_);
  ReloadReport report = Reloader(*this).Run();
  LogInfo("reloaded: ", Summarize(report));
  return report;
}

}  // namespace walpost

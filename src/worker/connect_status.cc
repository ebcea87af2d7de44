// The endpoints that show and steer a connector. Each connector has one task, unless it is stopped.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/posted.h"
#include "walpost/worker/connect_api.h"

namespace walpost {
namespace {

using RunnerPtr = std::shared_ptr<Runner>;

struct ConnectStatus {
  std::string connector = "RUNNING";
  std::string task;  // Empty if there is none.
  std::string trace;
};

ConnectStatus ConnectStatusOf(const Runner& runner) {
  const Health health = runner.health();
  std::string trace = health.ready ? "" : absl::StrCat(health.problem, "\n", health.cure);
  switch (health.state) {
    case ConnectorState::kStarting:
    case ConnectorState::kStandby:
      return {.task = "UNASSIGNED"};
    case ConnectorState::kPaused:
      return {"PAUSED", "PAUSED"};
    case ConnectorState::kStopped:
      // Otherwise it has taken its one snapshot, after which Debezium's task runs on too.
      if (runner.target() == TargetState::kStopped) return {"STOPPED"};
      break;
    case ConnectorState::kHeld:
    case ConnectorState::kFailed:
    case ConnectorState::kStuck:
      return {.task = "FAILED", .trace = std::move(trace)};
    default:
      break;
  }
  return {.task = "RUNNING", .trace = std::move(trace)};
}

Json::Members StateMembers(const Call& call, const std::string& state) {
  return {{"state", state}, {"worker_id", call.worker_id}, {"version", WALPOST_VERSION}};
}

Json TaskStatus(const Call& call, const ConnectStatus& status) {
  Json::Members members = StateMembers(call, status.task);
  members.emplace(members.begin(), "id", 0);
  if (!status.trace.empty()) members.emplace_back("trace", status.trace);
  return Json::Object(members);
}

Json StatusJson(const Call& call, const Runner& runner, const ConnectStatus& status) {
  Json::Members connector = StateMembers(call, status.connector);
  if (const std::string drift = runner.config().drift().Describe(); !drift.empty())
    connector.emplace_back("note", drift);
  return Json::Object(
      {{"name", runner.name()},
       {"connector", Json::Object(connector)},
       {"tasks", status.task.empty() ? Json::Array({}) : Json::Array({TaskStatus(call, status)})},
       {"type", "source"}});
}

Json::Members ShownConfig(const Call& call, const Runner& runner) {
  const std::optional<Properties>& posted = runner.config().sources().posted;
  Properties config = !posted                        ? runner.config().summary()->masked
                      : call.request.may_see_secrets ? *posted
                                                     : MaskSecrets(*posted);
  config["name"] = runner.name();
  return {config.begin(), config.end()};
}

Json TaskId(const Runner& runner) {
  return Json::Object({{"connector", runner.name()}, {"task", 0}});
}

Json IfItHasATask(const Runner& runner, const Json& task) {
  return runner.target() == TargetState::kStopped ? Json::Array({}) : Json::Array({task});
}

Json ConnectorInfo(const Call& call, const Runner& runner) {
  return Json::Object({{"name", runner.name()},
                       {"config", Json::Object(ShownConfig(call, runner))},
                       {"tasks", IfItHasATask(runner, TaskId(runner))},
                       {"type", "source"}});
}

bool Asks(const Call& call, const std::string& parameter, absl::string_view value) {
  const auto [first, last] = call.request.query.equal_range(parameter);
  return std::any_of(
      first, last, [&](const auto& entry) { return absl::EqualsIgnoreCase(entry.second, value); });
}

absl::StatusOr<RunnerPtr> FindTask(const Call& call) {
  ASSIGN_OR_RETURN(RunnerPtr runner, call.supervisor.Find(call.subject()));
  const std::string& task = call.request.path[3];
  if (task == "0" && !ConnectStatusOf(*runner).task.empty()) return runner;
  return NoSuchResource("Unknown task: ", call.subject(), "-", task);
}

Answer Steer(const Call& call, TargetState target, int status) {
  RETURN_IF_ERROR(call.supervisor.SetTargetState(call.subject(), target));
  return HttpReply{status};
}

}  // namespace

Answer ListConnectors(const Call& call) {
  std::vector<Json> names;
  Json::Members expanded;
  for (const RunnerPtr& runner : call.supervisor.All()) {
    names.emplace_back(runner->name());
    Json::Members parts;
    if (Asks(call, "expand", "status"))
      parts.emplace_back("status", StatusJson(call, *runner, ConnectStatusOf(*runner)));
    if (Asks(call, "expand", "info")) parts.emplace_back("info", ConnectorInfo(call, *runner));
    expanded.emplace_back(runner->name(), Json::Object(parts));
  }
  return HttpReply::OfJson(call.request.query.contains("expand") ? Json::Object(expanded)
                                                                 : Json::Array(names));
}

Answer GetConnector(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, call.supervisor.Find(call.subject()));
  return HttpReply::OfJson(ConnectorInfo(call, *runner));
}

Answer DeleteConnector(const Call& call) {
  RETURN_IF_ERROR(call.supervisor.Delete(call.subject()));
  return HttpReply{204};
}

Answer GetConfig(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, call.supervisor.Find(call.subject()));
  return HttpReply::OfJson(Json::Object(ShownConfig(call, *runner)));
}

Answer GetStatus(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, call.supervisor.Find(call.subject()));
  return HttpReply::OfJson(StatusJson(call, *runner, ConnectStatusOf(*runner)));
}

Answer GetTasks(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, call.supervisor.Find(call.subject()));
  Json::Members config = ShownConfig(call, *runner);
  config.emplace_back("task.class", absl::StrCat(kConnectorClass, "Task"));
  return HttpReply::OfJson(IfItHasATask(
      *runner, Json::Object({{"id", TaskId(*runner)}, {"config", Json::Object(config)}})));
}

Answer GetTaskStatus(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, FindTask(call));
  return HttpReply::OfJson(TaskStatus(call, ConnectStatusOf(*runner)));
}

Answer PauseConnector(const Call& call) { return Steer(call, TargetState::kPaused, 202); }

Answer ResumeConnector(const Call& call) { return Steer(call, TargetState::kRunning, 202); }

Answer StopConnector(const Call& call) { return Steer(call, TargetState::kStopped, 204); }

Answer RestartConnector(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, call.supervisor.Find(call.subject()));
  const bool only_failed = Asks(call, "onlyFailed", "true");
  const bool with_tasks = Asks(call, "includeTasks", "true");
  ConnectStatus status = ConnectStatusOf(*runner);
  if (!only_failed || (with_tasks && status.task == "FAILED")) {
    RETURN_IF_ERROR(call.supervisor.Restart(runner->name()));
    if (!only_failed) status.connector = "RESTARTING";
    if (!status.task.empty()) status.task = "RESTARTING";
  }
  if (!only_failed && !with_tasks) return HttpReply{204};
  return HttpReply::OfJson(StatusJson(call, *runner, status), 202);
}

Answer RestartTask(const Call& call) {
  ASSIGN_OR_RETURN(const RunnerPtr runner, FindTask(call));
  RETURN_IF_ERROR(call.supervisor.Restart(runner->name()));
  return HttpReply{204};
}

Answer ReloadFiles(const Call& call) {
  const ReloadReport report = call.supervisor.Reload();
  const auto list = [](const std::vector<std::string>& names) {
    return Json::Array({names.begin(), names.end()});
  };
  std::vector<Json> refused;
  refused.reserve(report.refused.size());
  for (const auto& [file, why] : report.refused)
    refused.push_back(Json::Object({{"file", file}, {"error", why}}));
  return HttpReply::OfJson(Json::Object({{"added", list(report.added)},
                                         {"changed", list(report.changed)},
                                         {"removed", list(report.removed)},
                                         {"unchanged", list(report.unchanged)},
                                         {"refused", Json::Array(refused)}}),
                           refused.empty() ? 200 : 400);
}

// As in Connect, an unknown connector simply has no topics.
Answer GetTopics(const Call& call) {
  const absl::StatusOr<RunnerPtr> runner = call.supervisor.Find(call.subject());
  const std::vector<std::string> topics =
      runner.ok() ? (*runner)->topics().List() : std::vector<std::string>();
  const Json list = Json::Array({topics.begin(), topics.end()});
  return HttpReply::OfJson(Json::Object({{call.subject(), Json::Object({{"topics", list}})}}));
}

Answer ResetTopics(const Call& call) {
  if (const auto runner = call.supervisor.Find(call.subject()); runner.ok())
    (*runner)->topics().Reset();
  return HttpReply{202};
}

}  // namespace walpost

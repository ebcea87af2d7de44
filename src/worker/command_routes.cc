#include "walpost/worker/command_routes.h"

#include "absl/cleanup/cleanup.h"
#include "walpost/base/fault.h"
#include "walpost/base/json_strings.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/ops/invocation.h"
#include "walpost/worker/connect_api.h"
#include "walpost/worker/own_address.h"

namespace walpost {
namespace {

constexpr auto kLongestWaitToRead = std::chrono::seconds(30);

// The server's guard lets any GET in, so one gets no argument but an id, and no verb that writes.
absl::StatusOr<CommandRequest> ReadCommand(const Call& call) {
  JsonValue arguments;
  if (call.request.method != "GET") {
    ASSIGN_OR_RETURN(arguments, ReadBody(call));
  } else {
    for (const auto& [name, value] : call.request.query) {
      if (name != "id") return BadRequest("GET takes only `id`; anything else needs a POST");
      arguments.children.push_back({JsonValue::Kind::kString, name, value});
    }
  }
  absl::StatusOr<CommandRequest> request = CommandRequest::Read(call.request.path[3], arguments);
  return request.ok() ? request : AsBadRequest(request.status());
}

bool Recovers(const CommandRequest& request) {
  return request.verb == CommandRequest::Verb::kRecover && request.remedy;
}

// A relay that runs could take the slot, and read the position, while both are being replaced.
absl::Status RequireHalted(const Runner& runner) {
  if (runner.outcome()) return absl::OkStatus();
  const std::string pause = CurlCommand("PUT", runner.name(), "pause");
  if (runner.health().state == ConnectorState::kStandby) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this relay is the standby, and another has the slot. Pause the connector with ", pause));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the connector is running. Pause it with ", pause));
}

// What the relay knows and the servers do not. Empty if that is nothing.
std::string NoteOnRelay(const Runner& runner, const CommandRequest& request, bool succeeded) {
  if (Recovers(request) && succeeded && runner.target() == TargetState::kRunning)
    return "the relay starts the connector now";
  if (runner.target() != TargetState::kRunning) {
    return absl::StrCat("the connector is paused. To go on, run ",
                        CurlCommand("PUT", runner.name(), "resume"));
  }
  if (runner.health().state == ConnectorState::kStandby && !Recovers(request)) {
    return "this relay is the standby. The two share the slot and the position, so this command "
           "concerns the active one, and need not be repeated there";
  }
  const absl::Status outcome = runner.outcome().value_or(absl::OkStatus());
  if (outcome.ok() || Classify(outcome) == Fault::kGap) return "";
  return absl::StrCat("the connector has failed in this relay: ", outcome.message(),
                      ". Fix that, then run ", CurlCommand("POST", runner.name(), "restart"));
}

int HttpStatusOfCommand(const absl::Status& failure) {
  if (absl::IsInvalidArgument(failure)) return 400;
  const Fault fault = Classify(failure);
  if (fault == Fault::kGap) return kHttpGap;
  return fault == Fault::kNoAnswer || fault == Fault::kOutage || fault == Fault::kStop ? 503 : 409;
}

}  // namespace

absl::StatusOr<Json> CommandRoutes::CarryOut(const CommandRequest& request, Runner& runner,
                                             const Clock& clock) {
  // Without a token any user of this machine may call, and none of them has the connector's role.
  if (!request.backfill.where.empty() && !ReadOwnAddress().has_token) {
    return absl::PermissionDeniedError(
        "--where runs as the connector's role, so only a relay with a token takes it. Give the "
        "connector's file instead of its name, or start walpost with --token-file FILE");
  }
  const bool reads = !request.needs_write_access();
  if (reads && !reading_places_.try_acquire_for(kLongestWaitToRead))
    return NoAnswer("the relay is busy with other commands; try again in a moment");
  const absl::Cleanup leave = [&] {
    if (reads) reading_places_.release();
  };
  std::unique_lock alone(recovering_, std::defer_lock);
  if (Recovers(request)) {
    if (!alone.try_lock())
      return absl::AbortedError("the relay is at another recovery; try again when that is done");
    RETURN_IF_ERROR(RequireHalted(runner));
  }
  const absl::StatusOr<std::unique_ptr<Connector>> connector = runner.config().LoadCopy(clock);
  if (!connector.ok()) {
    const Fault fault = Classify(connector.status());
    if (fault == Fault::kNoAnswer || fault == Fault::kStop) return connector.status();
    return absl::InvalidArgumentError(connector.status().message());
  }
  ASSIGN_OR_RETURN(Json result, handler_(**connector, request));
  if (!reads) LogInfo("carried out a request to ", request.verb_name(), " from the REST API");
  // The recovery is stored either way, and a config that is refused shows in the connector's
  // health.
  if (Recovers(request)) runner.Restart().IgnoreError();
  return result;
}

Answer CommandRoutes::Serve(const Call& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, call.supervisor.Find(call.subject()));
  ASSIGN_OR_RETURN(const CommandRequest request, ReadCommand(call));
  if (request.needs_write_access() && call.request.method == "GET")
    return HttpReply::Error(405, "This command changes something, so it needs a POST");
  SetLogConnector(runner->name());
  const absl::StatusOr<Json> result = CarryOut(request, *runner, call.supervisor.clock());

  const auto redact = [&](absl::string_view text) { return runner->config().Redact(text); };
  // The caller fills in the commands, since it may reach this relay by another address.
  const Invocation invocation = InvocationOf(runner->config().sources());
  std::string note = NoteOnRelay(*runner, request, result.ok());
  if (const std::string drift = runner->config().drift().Describe(); !drift.empty())
    absl::StrAppend(&note, note.empty() ? "" : ". Also, ", drift);
  const OwnAddress own = ReadOwnAddress();
  Json::Members members = {{"note", redact(note)},
                           {"by_file", invocation.by_file},
                           {"folder", invocation.folder},
                           {"takes_changes", own.takes_changes},
                           {"token_file", own.token_path}};
  const int status = result.ok() ? 200 : HttpStatusOfCommand(result.status());
  if (result.ok()) {
    members.emplace_back("result", ChangeStrings(*result, redact));
  } else {
    members.insert(members.begin(),
                   {{"error_code", status}, {"message", redact(result.status().message())}});
  }
  return HttpReply::OfJson(Json::Object(members), status);
}

Answer ServeCommand(const Call& call) { return call.commands.Serve(call); }

}  // namespace walpost

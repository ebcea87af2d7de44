// The endpoints that take a config.
#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/connector_file.h"
#include "walpost/config/posted.h"
#include "walpost/worker/connect_api.h"

namespace walpost {
namespace {

constexpr size_t kLongestNameBytes = 255;
// A config is copied several times as it is loaded, and validation answers with 300 bytes a key.
constexpr size_t kMostPostedValues = 5000;

absl::Status CheckName(const std::string& name) {
  if (name.empty()) return Options().Invalid("name", "is required; add it beside `config`");
  if (name.size() <= kLongestNameBytes && name != "." && name != ".." && name == ValidUtf8(name) &&
      name == absl::StripAsciiWhitespace(name) && absl::c_none_of(name, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return Options().Invalid("name",
                           "must be a line of text of up to 255 bytes, with no space around it");
}

absl::StatusOr<Properties> CheckAndRestore(const std::string& name, const Properties& posted,
                                           const Properties* stored) {
  RETURN_IF_ERROR(CheckName(name));
  ASSIGN_OR_RETURN(Properties config, RestoreSecrets(posted, stored ? *stored : Properties()));
  if (const std::string own = Options(config).String("name", name); own != name) {
    return Options().Invalid(
        "name", absl::StrCat("the config says ", own, ", but the request says ", name));
  }
  config["name"] = name;
  RETURN_IF_ERROR(Options(config).Required("connector.class").status());
  return config;
}

absl::StatusOr<Properties> Complete(const std::string& name, const Properties& posted,
                                    const Properties* stored) {
  absl::StatusOr<Properties> config = CheckAndRestore(name, posted, stored);
  RETURN_IF_ERROR(AsBadRequest(config.status()));
  return config;
}

Answer Apply(const Call& call, const std::string& name, Supervisor::Edit edit,
             TargetState target = TargetState::kRunning) {
  ASSIGN_OR_RETURN(const bool created, call.supervisor.Put(name, edit, target));
  const HttpRequest lookup = {.path = {"connectors", name},
                              .may_see_secrets = call.request.may_see_secrets};
  ASSIGN_OR_RETURN(HttpReply reply,
                   GetConnector({call.supervisor, lookup, call.worker_id, call.commands}));
  if (created) {
    reply.status = 201;
    reply.headers["Location"] = "/connectors/" + EncodeSegment(name);
  }
  return reply;
}

}  // namespace

absl::StatusOr<JsonValue> ReadBody(const Call& call) {
  absl::StatusOr<JsonValue> body =
      ParseJsonDocument(absl::StripPrefix(call.request.body, "\xEF\xBB\xBF"), kMostPostedValues);
  if (body.ok() && body->kind == JsonValue::Kind::kObject) return body;
  return BadRequest("The body must be a JSON object in UTF-8", body.ok() ? "" : ": ",
                    body.status().message());
}

absl::StatusOr<Properties> ReadConfig(const JsonValue& map) {
  if (const JsonValue* inner = map.Find("config");
      inner && inner->kind == JsonValue::Kind::kObject) {
    return BadRequest("Send only what is inside `config` here, or POST the whole to /connectors");
  }
  absl::StatusOr<Properties> config = FlattenConfig(map);
  RETURN_IF_ERROR(AsBadRequest(config.status()));
  for (const auto& [key, value] : *config) {
    if (key != ValidUtf8(key) || value != ValidUtf8(value))
      return AsBadRequest(Options().Invalid(key, "is not UTF-8"));
  }
  return config;
}

Answer CreateConnector(const Call& call) {
  ASSIGN_OR_RETURN(const JsonValue body, ReadBody(call));
  const JsonValue* map = body.Find("config");
  if (map == nullptr || map->kind != JsonValue::Kind::kObject) {
    return BadRequest(
        R"(The body must be {"name": ..., "config": {...}}. PUT a bare config to /connectors/NAME/config)");
  }
  ASSIGN_OR_RETURN(const Properties posted, ReadConfig(*map));
  const std::string name(absl::StripAsciiWhitespace(body.Text("name")));
  const std::string state = body.Text("initial_state");
  const std::optional<TargetState> target =
      state.empty() ? TargetState::kRunning : ParseTargetState(state);
  if (!target)
    return AsBadRequest(Options().Invalid("initial_state", "must be RUNNING, PAUSED or STOPPED"));
  const auto edit = [&](const Properties* stored) -> absl::StatusOr<Properties> {
    if (stored == nullptr) return Complete(name, posted, nullptr);
    return Conflict("Connector ", name, " already exists");
  };
  return Apply(call, name, edit, *target);
}

Answer PutConfig(const Call& call) {
  ASSIGN_OR_RETURN(const JsonValue body, ReadBody(call));
  ASSIGN_OR_RETURN(const Properties posted, ReadConfig(body));
  return Apply(call, call.subject(),
               [&](const Properties* stored) { return Complete(call.subject(), posted, stored); });
}

Answer PatchConfig(const Call& call) {
  RETURN_IF_ERROR(call.supervisor.Find(call.subject()).status());
  ASSIGN_OR_RETURN(const JsonValue body, ReadBody(call));
  ASSIGN_OR_RETURN(Properties patched, ReadConfig(body));
  return Apply(call, call.subject(), [&](const Properties* stored) {
    for (const auto& [key, value] : stored ? MaskSecrets(*stored) : Properties()) {
      if (body.Find(key) == nullptr) patched[key] = value;
    }
    return Complete(call.subject(), patched, stored);
  });
}

}  // namespace walpost

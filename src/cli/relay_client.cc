#include "walpost/cli/relay_client.h"

#include <cstdlib>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/ops/invocation.h"
#include "walpost/worker/command_routes.h"
#include "walpost/worker/own_address.h"
#include "walpost/worker/worker.h"

namespace walpost {
namespace {

// A relay lists its connectors at once. The commands wait for its servers, and a new slot also for
// the transactions that are open.
constexpr absl::Duration kTimeToList = absl::Seconds(5);
constexpr absl::Duration kTimeToRead = absl::Minutes(2);
constexpr absl::Duration kTimeToChange = absl::Minutes(15);

absl::StatusOr<std::string> AddressOfRelay(const std::string& given) {
  std::string text = given;
  for (const char* variable : {"WALPOST_RELAY", "WALPOST_LISTEN"}) {
    if (text.empty()) text = std::string(absl::NullSafeStringView(std::getenv(variable)));
  }
  if (text.empty()) text = kDefaultListen;
  if (!absl::StrContains(text, '@')) {
    if (SplitUrl(text).ok()) return std::string(absl::StripSuffix(text, "/"));
    const absl::StatusOr<ListenAddress> address = ListenAddress::Parse(text);
    if (address.ok() && !absl::StrContains(text, '/')) return LocalAddress(*address);
  }
  return absl::InvalidArgumentError(
      "--relay takes HOST:PORT, such as 127.0.0.1:8083, or an http or https URL with no login");
}

}  // namespace

RelayClient::RelayClient(std::string name, RelayOptions options, std::string url,
                         const Clock& clock)
    : name_(std::move(name)),
      options_(std::move(options)),
      url_(std::move(url)),
      clock_(clock),
      invocation_{OwnProgram(), ArgumentsByName(name_, options_.address, options_.token_path)} {}

absl::StatusOr<RelayClient> RelayClient::Create(std::string name, RelayOptions options,
                                                const Clock& clock) {
  ASSIGN_OR_RETURN(options.address, AddressOfRelay(options.address));
  std::string url =
      absl::StrCat(absl::StrContains(options.address, "://") ? "" : "http://", options.address);
  return RelayClient(std::move(name), std::move(options), std::move(url), clock);
}

absl::Status RelayClient::FindConnector() {
  const absl::StatusOr<WebReply> reply =
      Fetch({.url = url_ + "/connectors", .timeout = kTimeToList}, clock_);
  if (Classify(reply.status()) == Fault::kNoAnswer) {
    return NoAnswer("no relay could be asked about ", name_, ": ", reply.status().message(),
                    ". Give --relay the address from the relay's log line \"listening on\". If no "
                    "relay runs, give the path of the connector's file instead of its name");
  }
  RETURN_IF_ERROR(reply.status());
  const JsonValue list = ParseJson(reply->body).value_or(JsonValue());
  if (!reply->ok() || list.kind != JsonValue::Kind::kArray) return FailureOf(reply->status, list);
  std::vector<std::string> names;
  for (const JsonValue& name : list.children) names.push_back(name.text);
  if (absl::c_linear_search(names, name_)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the relay at ", options_.address, " has no connector ", name_, "; it has ",
                   names.empty() ? "none" : absl::StrJoin(names, ", "),
                   ". Give another name, another --relay, or the path of the connector's file"));
}

absl::StatusOr<WebReply> RelayClient::Send(const CommandRequest& request) {
  const std::string url =
      absl::StrCat(url_, "/connectors/", UrlEncode(name_), "/commands/", request.verb_name());
  if (!request.needs_write_access()) {
    return Fetch({.url = request.id.empty() ? url : url + "?id=" + UrlEncode(request.id),
                  .timeout = kTimeToRead},
                 clock_);
  }
  WebRequest change = {
      .method = "POST", .url = url, .body = request.ToJson().text(), .timeout = kTimeToChange};
  ASSIGN_OR_RETURN(const std::string token, ReadToken(options_.token_path));
  if (!token.empty()) change.headers.emplace_back("Authorization", "Bearer " + token);
  absl::StatusOr<WebReply> reply = Fetch(change, clock_);
  if (reply.ok()) return reply;
  return absl::AbortedError(absl::StrCat(
      reply.status().message(),
      ". The relay may have carried out the command, or still may; look with `walpost status`"));
}

absl::Status RelayClient::FailureOf(int status, const JsonValue& reply) const {
  const std::string message = reply.Text("message");
  if (status == 401) {
    return absl::PermissionDeniedError(
        "the relay makes changes only with its token; give that with --token-file or in "
        "WALPOST_TOKEN");
  }
  if (status == 403 && !message.empty()) {
    return absl::PermissionDeniedError(absl::StrCat(
        "the relay refuses: ", message, ". Or give the connector's file instead of its name"));
  }
  if (status == 404 || message.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat(options_.address, " answers with HTTP ", status,
                     ", and not as a relay of this version that has the connector. It may be Kafka "
                     "Connect or an older walpost. Give another --relay, or the connector's file"));
  }
  if (status == 400) return absl::InvalidArgumentError(message);
  if (status == kHttpGap) return absl::DataLossError(message);
  return status == 503 ? NoAnswer(message) : absl::FailedPreconditionError(message);
}

void RelayClient::LearnInvocation(const JsonValue& reply) {
  const bool has_token = !options_.token_path.empty() || std::getenv("WALPOST_TOKEN") != nullptr;
  invocation_.by_name =
      reply.Text("takes_changes") == "true"
          ? ArgumentsByName(name_, options_.address,
                            has_token ? options_.token_path : reply.Text("token_file"))
          : "";
  invocation_.by_file = reply.Text("by_file");
  invocation_.folder = reply.Text("folder");
}

absl::StatusOr<CommandAnswer> RelayClient::Ask(const CommandRequest& request) {
  if (!std::exchange(found_, false)) RETURN_IF_ERROR(FindConnector());
  ASSIGN_OR_RETURN(const WebReply reply, Send(request));
  const JsonValue body = ReadJsonObject(reply, "the relay").value_or(JsonValue());
  found_ = body.Find("by_file") != nullptr;
  if (found_) LearnInvocation(body);
  const std::string note = body.Text("note");
  if (std::exchange(note_, note) != note && !note.empty()) LogInfo(note);
  const JsonValue* result = body.Find("result");
  std::optional<CommandAnswer> answer = result ? CommandAnswer::Read(*result) : std::nullopt;
  if (!reply.ok() || !answer) return FailureOf(reply.status, body);
  return *std::move(answer);
}

}  // namespace walpost

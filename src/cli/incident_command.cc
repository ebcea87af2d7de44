#include "walpost/cli/incident_command.h"

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "walpost/base/status.h"
#include "walpost/cli/progress_bar.h"
#include "walpost/ops/invocation.h"

namespace walpost {
namespace {

using Asker = absl::FunctionRef<absl::StatusOr<CommandAnswer>(const CommandRequest&)>;

// For each look, the relay loads the config and connects anew.
constexpr absl::Duration kRelayWatchInterval = absl::Seconds(1);

bool NamesConnector(const IncidentOptions& options) {
  if (!options.relay.address.empty()) return true;
  const ConfigSources& sources = options.sources;
  const std::string& word = sources.connector_path;
  constexpr const char* kEndings[] = {".json", ".properties", ".yaml", ".yml"};
  std::error_code ignored;
  const bool is_file =
      word.empty() || absl::StrContains(word, '/') ||
      absl::c_any_of(kEndings, [&](const char* ending) { return absl::EndsWith(word, ending); }) ||
      (std::filesystem::exists(word, ignored) && !std::filesystem::is_directory(word, ignored));
  return !is_file && sources.worker_path.empty() && sources.bootstrap_servers.empty() &&
         sources.overrides.empty();
}

// Asks, and if the answer is a backfill that goes on, draws its progress until it has ended.
absl::StatusOr<Rendering> AskAndWait(const CommandRequest& request, Asker ask,
                                     absl::Duration interval, const Clock& clock) {
  ASSIGN_OR_RETURN(CommandAnswer answer, ask(request));
  if (!answer.backfill) return answer.rendering;
  const CommandRequest follow = {CommandRequest::Verb::kBackfillProgress, answer.backfill->id};
  ProgressBar bar(clock);
  bool drawn = false;
  const auto look = [&]() -> absl::StatusOr<BackfillProgress> {
    ASSIGN_OR_RETURN(answer, ask(follow));
    const BackfillProgress now = answer.backfill.value_or(BackfillProgress());
    // The estimate is of the whole table, and may be too low.
    if (now.goes_on) bar(now.rows, std::max(now.estimated_rows, now.rows + 1));
    if (!now.goes_on && drawn && !answer.rendering.finding) bar(now.rows, now.rows);
    drawn = true;
    return now;
  };
  RETURN_IF_ERROR(AwaitBackfill(follow.id, look, interval, clock));
  return answer.rendering;
}

int AskAndPrint(const IncidentOptions& options, Asker ask, absl::Duration interval,
                const Clock& clock) {
  const auto result = [&] { return AskAndWait(options.request, ask, interval, clock); };
  return options.request.verb == CommandRequest::Verb::kStatus
             ? Watch(options.output, clock, result)
             : Print(result(), options.output.format);
}

}  // namespace

int IncidentCommand(const IncidentOptions& options, const Clock& clock) {
  const ConfigSources& sources = options.sources;
  if (NamesConnector(options)) {
    absl::StatusOr<RelayClient> relay =
        RelayClient::Create(sources.connector_path, options.relay, clock);
    if (!relay.ok()) return ExitFor(relay.status());
    const CommandScope scope([&] { return relay->invocation(); });
    const auto ask = [&](const CommandRequest& request) { return relay->Ask(request); };
    return AskAndPrint(options, ask, kRelayWatchInterval, clock);
  }
  const CommandScope scope([&] { return InvocationOf(sources); });
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, clock);
  if (!connector.ok()) return ExitForConfig(connector.status());
  Answerer answerer;
  const auto ask = [&](const CommandRequest& request) {
    return answerer.Answer(**connector, request);
  };
  return AskAndPrint(options, ask, kBackfillWatchInterval, clock);
}

}  // namespace walpost

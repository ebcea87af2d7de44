#include "walpost/cli/commands.h"

#include <poll.h>
#include <unistd.h>

#include <functional>
#include <iostream>

#include "absl/strings/ascii.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/cli/answers.h"
#include "walpost/cli/progress_bar.h"
#include "walpost/cli/render.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/invocation.h"
#include "walpost/postgres/dsn.h"
#include "walpost/worker/hangup.h"

namespace walpost {
namespace {

using Result = absl::StatusOr<Rendering>;

// Loads the connector, and prints what `work` makes of it.
int PrintFor(const ConfigSources& sources, const Clock& clock, Format format,
             absl::FunctionRef<Result(Connector&)> work) {
  const CommandScope scope([&] { return InvocationOf(sources); });
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, clock);
  return connector.ok() ? Print(work(**connector), format) : ExitForConfig(connector.status());
}

int PrintWithProgress(const ConfigSources& sources, const Clock& clock, Format format, auto run,
                      const auto& arguments) {
  return PrintFor(sources, clock, format, [&](Connector& connector) -> Result {
    ProgressBar bar(clock);
    ASSIGN_OR_RETURN(const auto outcome, run(connector, arguments, std::ref(bar)));
    return Render(outcome);
  });
}

bool AskToRetire(const std::string& name, const Clock& clock) {
  PrintNow(absl::StrCat("\nThis cannot be undone. To go on, type the connector's name (",
                        Printable(name), "): "));
  // A blocking read would be restarted after Ctrl-C.
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  while (poll(&input, 1, /*timeout=*/100) <= 0) {
    if (clock.stop_requested()) break;
  }
  std::string answer;
  const bool answered = !clock.stop_requested() && std::getline(std::cin, answer);
  if (!answered || isatty(STDIN_FILENO) == 0) PrintNow("\n");
  return answered && absl::StripAsciiWhitespace(answer) == name && !clock.stop_requested();
}

}  // namespace

int RunCommand(const RunOptions& options, const ConfigSources& common, const Clock& clock) {
  BlockHangup();
  if (options.log_format == "json") UseJsonLog();
  Answerer answerer;
  const auto answer = [&](Connector& connector,
                          const CommandRequest& request) -> absl::StatusOr<Json> {
    ASSIGN_OR_RETURN(const CommandAnswer given, answerer.Answer(connector, request));
    return given.ToJson();
  };
  const absl::StatusOr<std::vector<absl::Status>> outcomes =
      RunWorker(options, common, answer, clock);
  if (!outcomes.ok()) return ExitFor(outcomes.status());
  int code = kExitSuccess;
  for (const absl::Status& outcome : *outcomes) code = std::max(code, ExitCodeOf(outcome));
  return code;
}

int CheckCommand(const ConfigSources& sources, Format format, bool show_payload,
                 const Clock& clock) {
  const CommandScope scope([&] { return InvocationOf(sources); });
  const absl::StatusOr<ConfigReview> review = ReviewConfig(sources, clock);
  if (review.ok()) {
    const int code = Print(Render(Check(*review), show_payload), format);
    return review->faults.empty() ? code : kExitBadUsage;
  }
  if (format == Format::kText) return ExitForConfig(review.status());
  Report report;
  report.Passes("config", review.status());
  Print(Render(report, show_payload), format);
  return ExitCodeForConfig(review.status());
}

int SlotsCommand(const SlotsOptions& options, const Clock& clock) {
  const absl::StatusOr<Properties> keywords = ParseDsn(options.dsn);
  if (!keywords.ok()) return ExitForConfig(keywords.status());
  if (!options.listen.empty())
    return ExitFor(
        ExportSlots(*keywords, options.slot, options.listen, options.watch.interval, clock));
  SlotReporter reporter(*keywords, options.slot, options.limits, clock);
  return Watch(options.watch, clock, [&]() -> Result {
    ASSIGN_OR_RETURN(const SlotsReport report, reporter.Next());
    return Render(report);
  });
}

int DropCommand(const ConfigSources& sources, bool confirmed, const Clock& clock) {
  return PrintFor(sources, clock, Format::kText, [&](Connector& connector) -> Result {
    ASSIGN_OR_RETURN(Retirement plan, PlanRetirement(connector));
    if (plan.empty()) return Render(plan);
    Print(Render(plan));
    if (!confirmed) {
      if (!AskToRetire(connector.settings.name, clock))
        return absl::AbortedError("not confirmed, so nothing was changed. In a script, pass --yes");
      ASSIGN_OR_RETURN(plan, RenewRetirement(connector, plan));
    }
    RETURN_IF_ERROR(Retire(connector, plan));
    return RenderRetired(connector.settings.name);
  });
}

int VerifyCommand(const ConfigSources& sources, const VerifyArguments& arguments, Format format,
                  const Clock& clock) {
  return PrintWithProgress(sources, clock, format, RunVerify, arguments);
}

int ReplayCommand(const ConfigSources& sources, const ReplayArguments& arguments, Format format,
                  const Clock& clock) {
  return PrintWithProgress(sources, clock, format, RunReplay, arguments);
}

int PruneCommand(const ConfigSources& sources, const PruneArguments& arguments, Format format,
                 const Clock& clock) {
  return PrintWithProgress(sources, clock, format, RunPrune, arguments);
}

}  // namespace walpost

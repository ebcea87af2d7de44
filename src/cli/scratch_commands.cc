#include "walpost/cli/scratch_commands.h"

#include <cstdio>

#include "walpost/cli/process_clock.h"

namespace walpost {
namespace {

int ExitCodeOfRun(const BenchOutcome& /*outcome*/, int printed) { return printed; }

int ExitCodeOfRun(const DrillOutcome& outcome, int printed) {
  return outcome.verdict == DrillOutcome::Verdict::kStopped ? kExitProtectingData : printed;
}

int RunOnScratch(const ConfigSources& sources, const auto& arguments, Format format,
                 const Clock& clock, auto run) {
  if (const absl::Status usable = CheckArguments(arguments); !usable.ok()) return ExitFor(usable);
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, clock);
  if (!connector.ok()) return ExitForConfig(connector.status());
  const ScratchArguments& scratch = arguments.scratch;
  if (scratch.cleanup) {
    const absl::StatusOr<Removal> removal = CleanUp(**connector, scratch.yes);
    return removal.ok() ? Print(RenderCleanUp(*removal), format) : ExitFor(removal.status());
  }
  const absl::StatusOr<ScratchPlan> plan = PlanScratch(**connector, scratch);
  if (!plan.ok()) return ExitFor(plan.status());
  const PlanRendering shown = RenderPlan(*plan, arguments);
  if (const bool possible = plan->obstacles.empty(); !possible || !scratch.yes) {
    return Print(Rendering{.text = shown.text + (possible ? "\nTo do it, add --yes.\n" : ""),
                           .json = Json::Object({{"ok", possible}, {"plan", shown.json}}),
                           .finding = !possible},
                 format);
  }
  // With --json, standard output has the one document and nothing else.
  const auto show = [live = format == Format::kText ? stdout : stderr](const std::string& text) {
    std::fputs(text.c_str(), live);
    std::fflush(live);
  };
  show(shown.text + "\n");
  // A failover often takes the operator's ssh session with it, and the slot must not stay.
  ProcessClock::StopAtHangUp();
  const auto outcome = run(**connector, *plan, arguments,
                           [&](const TimelineEntry& entry) { show(DescribeTimelineEntry(entry)); });
  return ExitCodeOfRun(outcome, Print(Render(outcome, shown.json), format));
}

}  // namespace

int DrillCommand(const ConfigSources& sources, const DrillArguments& arguments, Format format,
                 const Clock& clock) {
  return RunOnScratch(sources, arguments, format, clock, RunDrill);
}

int BenchCommand(const ConfigSources& sources, const BenchArguments& arguments, Format format,
                 const Clock& clock) {
  return RunOnScratch(sources, arguments, format, clock, RunBench);
}

}  // namespace walpost

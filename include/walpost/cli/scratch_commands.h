// `walpost drill` and `walpost bench`.
#pragma once

#include <string>

#include "walpost/cli/output.h"
#include "walpost/scratch/bench.h"
#include "walpost/scratch/drill.h"

namespace walpost {

int DrillCommand(const ConfigSources& sources, const DrillArguments& arguments, Format format,
                 const Clock& clock);
int BenchCommand(const ConfigSources& sources, const BenchArguments& arguments, Format format,
                 const Clock& clock);

// Their data as text and as JSON. No I/O.
struct PlanRendering {
  std::string text;
  Json json;
};
PlanRendering RenderPlan(const ScratchPlan& plan, const DrillArguments& arguments);
PlanRendering RenderPlan(const ScratchPlan& plan, const BenchArguments& arguments);
Rendering Render(const DrillOutcome& outcome, const Json& plan);
Rendering Render(const BenchOutcome& outcome, const Json& plan);
Rendering RenderCleanUp(const Removal& removal);
std::string DescribeTimelineEntry(const TimelineEntry& entry);

}  // namespace walpost

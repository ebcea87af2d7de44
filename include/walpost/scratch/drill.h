// `walpost drill`: proves delivery on the user's servers while they fail over.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/scratch/pauses.h"
#include "walpost/scratch/scratch.h"
#include "walpost/scratch/verdict.h"

namespace walpost {

struct DrillArguments {
  // With commands and no duration, it lasts as long as they need.
  absl::Duration length() const {
    return duration.value_or(commands.empty() ? absl::Minutes(5) : absl::ZeroDuration());
  }

  ScratchArguments scratch;
  std::optional<absl::Duration> duration;
  int64_t rate = 200;
  int64_t size_bytes = 256;
  std::vector<std::string> commands;
  absl::Duration patience = absl::Minutes(3);  // For a command, and for delivery to resume.
};

struct DrillOutcome {
  enum class Verdict {
    kKept,
    kBroken,
    kStopped,       // Nothing is lost, but the relay needed a person.
    kInconclusive,  // See `failure`.
  };
  struct Interruption {
    bool of_writes = false;  // Otherwise of delivery.
    absl::Duration since_start;
    absl::Duration length;
    bool ended = false;
  };
  struct Stop {
    std::string cause;
    std::optional<Remedy> remedy;  // What the drill did about it.
  };

  Verdict verdict = Verdict::kInconclusive;
  std::string failure;
  std::optional<EventTally> events;
  bool exactly_once = false;
  bool slot_was_early = false;
  std::vector<Interruption> interruptions;
  std::vector<Stop> stops;
  std::vector<TimelineEntry> timeline;
  Removal removal;
};

absl::Status CheckArguments(const DrillArguments& arguments);

// A stop request ends the drill early, with a verdict. It always removes what it made.
DrillOutcome RunDrill(Connector& connector, const ScratchPlan& plan,
                      const DrillArguments& arguments, const ShowEntry& show);

}  // namespace walpost

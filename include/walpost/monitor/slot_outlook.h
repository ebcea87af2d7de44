// What a connector's slot means for its events. No I/O.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/monitor/slot_forecast.h"

namespace walpost {

struct Warning {
  std::string problem;
  std::string cure;
};

// The newest reading of a connector's slot: nothing if the slot does not exist, and an error if the
// server cannot be read.
using SlotOutlook = absl::StatusOr<std::optional<SlotForecast>>;

// If the server is on its way to giving a valid slot up. The headroom of a slot that is read swings
// too, so it takes more to warn of that than of one that `stands_still`.
std::optional<Warning> WarnOfInvalidation(const SlotForecast& forecast, bool stands_still);

}  // namespace walpost

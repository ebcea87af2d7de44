// What is wrong with a slot. docs/operating/slots.md explains each figure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/monitor/slot_forecast.h"

namespace walpost {

struct SlotLimits {
  std::optional<int64_t> max_lag_bytes;
  std::optional<int64_t> max_retained_bytes;
  std::optional<int64_t> min_headroom_bytes;
  std::optional<absl::Duration> min_time_left;
  absl::Duration abandoned_after = absl::Hours(1);
  bool warns_early = false;  // As a relay does of its own slot, with no threshold given.
};

struct AssessedSlot {
  SlotForecast forecast;
  bool abandoned = false;
  // Why a person should look at it, with the cure where there is one. Empty if all is well.
  std::vector<std::string> findings;
};

AssessedSlot AssessSlot(const SlotForecast& forecast, const SlotLimits& limits);

}  // namespace walpost

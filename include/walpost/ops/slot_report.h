// Slots in words and in JSON, and what is wrong with them. docs/slots.md explains each figure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/base/json.h"
#include "walpost/postgres/slot_forecast.h"

namespace walpost {

struct SlotLimits {
  std::optional<int64_t> max_lag_bytes;
  std::optional<int64_t> max_retained_bytes;
  std::optional<int64_t> min_headroom_bytes;
  std::optional<absl::Duration> min_time_left;
  absl::Duration abandoned_after = absl::Hours(1);
};

// Why a person should look at the slot, with the cure where there is one. Empty if all is well.
std::vector<std::string> SlotFindings(const SlotForecast& forecast, const SlotLimits& limits);

// Such as "+1.2 MiB/s" or "steady". Empty after a single reading.
std::string DescribeTrend(const SlotForecast& forecast);

std::string SlotTable(const std::vector<SlotForecast>& forecasts, const SlotLimits& limits);
Json SlotJson(const SlotForecast& forecast, const SlotLimits& limits);
Json ServerJson(const ServerSlots& server);
// Such as "PostgreSQL 17.2 at db:5432, a standby".
std::string DescribeServer(const ServerSlots& server);

}  // namespace walpost

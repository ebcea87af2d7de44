#include "walpost/monitor/slot_findings.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/units.h"
#include "walpost/monitor/slot_outlook.h"

namespace walpost {
namespace {

bool IsAbandoned(const SlotForecast& forecast, const SlotLimits& limits) {
  return forecast.idle_for && *forecast.idle_for >= limits.abandoned_after;
}

std::vector<std::string> SlotFindings(const SlotForecast& forecast, const SlotLimits& limits) {
  const SlotFigures& slot = forecast.slot;
  if (slot.state == SlotState::kInvalid) {
    return {absl::StrCat("invalidated by the server (", slot.invalidation,
                         "), so its client cannot go on without a gap")};
  }
  std::vector<std::string> findings;
  if (forecast.idle_for && IsAbandoned(forecast, limits)) {
    findings.push_back(absl::StrCat(
        "abandoned for at least ", FormatTimeSpan(*forecast.idle_for), ", and holds ",
        FormatSize(slot.retained_bytes),
        " of WAL. Start its client, or give it up with: SELECT pg_drop_replication_slot(",
        QuoteLiteral(slot.name), ");"));
  }
  if (limits.max_lag_bytes && slot.lag_bytes > *limits.max_lag_bytes)
    findings.push_back(absl::StrCat("lags by ", FormatSize(slot.lag_bytes), ", above --max-lag"));
  if (limits.max_retained_bytes && slot.retained_bytes > *limits.max_retained_bytes) {
    findings.push_back(
        absl::StrCat("retains ", FormatSize(slot.retained_bytes), ", above --max-retained"));
  }
  const std::optional<Warning> early =
      WarnOfInvalidation(forecast, /*stands_still=*/slot.state == SlotState::kInactive);
  if (slot.headroom_bytes == 0) {
    findings.emplace_back(
        "has no headroom left, so the next checkpoint invalidates it. Raise max_slot_wal_keep_size "
        "now to keep it");
  } else if (limits.warns_early && early) {
    findings.push_back(absl::StrCat(early->problem, ". ", early->cure));
  } else if (slot.headroom_bytes && *slot.headroom_bytes < limits.min_headroom_bytes.value_or(0)) {
    findings.push_back(absl::StrCat("has ", FormatSize(*slot.headroom_bytes),
                                    " of headroom, below --min-headroom"));
  }
  if (forecast.time_left && limits.min_time_left && *forecast.time_left < *limits.min_time_left) {
    findings.push_back(absl::StrCat("will be invalidated in ", FormatTimeSpan(*forecast.time_left),
                                    ", below --min-time-left"));
  }
  return findings;
}

}  // namespace

AssessedSlot AssessSlot(const SlotForecast& forecast, const SlotLimits& limits) {
  return {forecast, IsAbandoned(forecast, limits), SlotFindings(forecast, limits)};
}

}  // namespace walpost

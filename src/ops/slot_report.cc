#include "walpost/ops/slot_report.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

bool IsAbandoned(const SlotForecast& forecast, const SlotLimits& limits) {
  return forecast.idle_for && *forecast.idle_for >= limits.abandoned_after;
}

Json SecondsOrNull(std::optional<absl::Duration> duration) {
  return duration ? Json(absl::ToInt64Seconds(*duration)) : Json();
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

using SlotRow = std::array<std::string, 9>;

SlotRow RowOf(const SlotForecast& forecast, const SlotLimits& limits) {
  const SlotFigures& slot = forecast.slot;
  return {slot.name,
          slot.is_logical() ? Printable(slot.database) : "(physical)",
          IsAbandoned(forecast, limits)                      ? "abandoned"
          : slot.synced && slot.state != SlotState::kInvalid ? "synced"
                                                             : NameOf(slot.state),
          FormatSize(slot.lag_bytes),
          DescribeTrend(forecast),
          FormatSize(slot.retained_bytes),
          slot.headroom_bytes                 ? FormatSize(*slot.headroom_bytes)
          : slot.state == SlotState::kInvalid ? ""
                                              : "no limit",
          forecast.time_left ? FormatTimeSpan(*forecast.time_left) : "",
          Printable(slot.holder)};
}

}  // namespace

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
  if (slot.headroom_bytes == 0) {
    findings.emplace_back(
        "has no headroom left, so the next checkpoint invalidates it. Raise max_slot_wal_keep_size "
        "now to keep it");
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

std::string DescribeTrend(const SlotForecast& forecast) {
  if (!forecast.lag_bytes_per_second) return "";
  const double rate = *forecast.lag_bytes_per_second;
  if (std::abs(rate) < 1) return "steady";
  return absl::StrCat(rate > 0 ? "+" : "", FormatSize(rate), "/s");
}

std::string SlotTable(const std::vector<SlotForecast>& forecasts, const SlotLimits& limits) {
  constexpr size_t kFirstFigure = 3;
  constexpr size_t kLastFigure = 7;
  std::vector<SlotRow> rows = {
      {"SLOT", "DATABASE", "STATE", "LAG", "TREND", "RETAINED", "HEADROOM", "TIME LEFT", "CLIENT"}};
  for (const SlotForecast& forecast : forecasts) rows.push_back(RowOf(forecast, limits));
  std::vector<int> widths(rows.front().size());
  for (const SlotRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
  }
  std::string table;
  for (const SlotRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const bool figure = i >= kFirstFigure && i <= kLastFigure;
      absl::StrAppendFormat(&table, "%*s  ", figure ? widths[i] : -widths[i],
                            row[i].empty() ? "-" : row[i]);
    }
    absl::StripTrailingAsciiWhitespace(&table);
    table += '\n';
  }
  return table;
}

Json SlotJson(const SlotForecast& forecast, const SlotLimits& limits) {
  const SlotFigures& slot = forecast.slot;
  const std::vector<std::string> findings = SlotFindings(forecast, limits);
  return Json::Object({{"name", slot.name},
                       {"type", slot.is_logical() ? "logical" : "physical"},
                       {"database", TextOrNull(slot.database)},
                       {"plugin", TextOrNull(slot.plugin)},
                       {"state", NameOf(slot.state)},
                       {"abandoned", IsAbandoned(forecast, limits)},
                       {"invalidation", TextOrNull(slot.invalidation)},
                       {"client", TextOrNull(slot.holder)},
                       {"client_pid", slot.holder_pid != 0 ? Json(slot.holder_pid) : Json()},
                       {"position", slot.position ? Json(slot.position.ToString()) : Json()},
                       {"lag_bytes", slot.lag_bytes},
                       {"lag_bytes_per_second", forecast.lag_bytes_per_second},
                       {"retained_bytes", slot.retained_bytes},
                       {"headroom_bytes", slot.headroom_bytes},
                       {"time_left_seconds", SecondsOrNull(forecast.time_left)},
                       {"idle_seconds", SecondsOrNull(forecast.idle_for)},
                       {"xid_age", slot.xid_age},
                       {"failover", slot.failover},
                       {"failover_ready", slot.failover_ready},
                       {"synced", slot.synced},
                       {"findings", Json::Array({findings.begin(), findings.end()})}});
}

Json ServerJson(const ServerSlots& server) {
  return Json::Object({{"address", server.address},
                       {"version", server.version},
                       {"standby", server.standby},
                       {"wal_end", server.wal_end.ToString()},
                       {"max_slots", server.max_slots}});
}

std::string DescribeServer(const ServerSlots& server) {
  return absl::StrCat("PostgreSQL ", server.version, " at ", server.address,
                      server.standby ? ", a standby" : "");
}

}  // namespace walpost

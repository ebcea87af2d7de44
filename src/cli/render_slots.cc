#include "walpost/cli/render_slots.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"
#include "walpost/cli/render.h"

namespace walpost {
namespace {

Json SecondsOrNull(std::optional<absl::Duration> duration) {
  return duration ? Json(absl::ToInt64Seconds(*duration)) : Json();
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

using SlotRow = std::array<std::string, 9>;

SlotRow RowOf(const AssessedSlot& assessed) {
  const SlotForecast& forecast = assessed.forecast;
  const SlotFigures& slot = forecast.slot;
  return {slot.name,
          slot.is_logical() ? Printable(slot.database) : "(physical)",
          assessed.abandoned                                 ? "abandoned"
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

std::string SlotTable(const std::vector<AssessedSlot>& slots) {
  constexpr size_t kFirstFigure = 3;
  constexpr size_t kLastFigure = 7;
  std::vector<SlotRow> rows = {
      {"SLOT", "DATABASE", "STATE", "LAG", "TREND", "RETAINED", "HEADROOM", "TIME LEFT", "CLIENT"}};
  for (const AssessedSlot& slot : slots) rows.push_back(RowOf(slot));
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

}  // namespace

std::string DescribeTrend(const SlotForecast& forecast) {
  if (!forecast.lag_bytes_per_second) return "";
  const double rate = *forecast.lag_bytes_per_second;
  if (std::abs(rate) < 1) return "steady";
  return absl::StrCat(rate > 0 ? "+" : "", FormatSize(rate), "/s");
}

Json SlotJson(const AssessedSlot& assessed) {
  const SlotForecast& forecast = assessed.forecast;
  const SlotFigures& slot = forecast.slot;
  const std::vector<std::string>& findings = assessed.findings;
  return Json::Object({{"name", slot.name},
                       {"type", slot.is_logical() ? "logical" : "physical"},
                       {"database", TextOrNull(slot.database)},
                       {"plugin", TextOrNull(slot.plugin)},
                       {"state", NameOf(slot.state)},
                       {"abandoned", assessed.abandoned},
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

Rendering Render(const SlotsReport& report) {
  std::string findings;
  std::vector<Json> slots;
  for (const AssessedSlot& slot : report.slots) {
    slots.push_back(SlotJson(slot));
    for (const std::string& finding : slot.findings)
      absl::StrAppend(&findings, slot.forecast.slot.name, ": ", finding, "\n");
  }
  return {.text = absl::StrCat(
              Printable(report.server.Describe()), "\n\n",
              report.slots.empty() ? "There are no replication slots.\n" : SlotTable(report.slots),
              findings.empty() ? "" : "\n", findings,
              report.dated
                  ? ""
                  : "\nGrant this role pg_monitor, so that every abandoned slot can be told.\n"),
          .json = Json::Object({{"ok", findings.empty()},
                                {"server", ServerJson(report.server)},
                                {"slots", Json::Array(slots)}}),
          .finding = !findings.empty(),
          .lacks_trend = !report.slots.empty()};
}

}  // namespace walpost

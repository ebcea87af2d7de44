
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"
#include "walpost/cli/render.h"
#include "walpost/cli/render_slots.h"

namespace walpost {
namespace {

// Scripts know this one state by another word here than in the metrics.
const char* StatusWord(ConnectorState state) {
  return state == ConnectorState::kSnapshot ? "snapshotting" : NameOf(state);
}

void AddLine(std::string& text, const char* label, const auto&... parts) {
  absl::StrAppendFormat(&text, "%-10s %s\n", label, Printable(absl::StrCat(parts...)));
}

void AddPositionLine(const Position& position, int64_t now_us, std::string& text) {
  const Witness& last = position.cursor.last;
  const absl::Duration age = absl::Microseconds(std::max<int64_t>(0, now_us - last.commit_time_us));
  AddLine(text, "position", position.cursor.lsn.ToString(),
          last.xid == 0 ? ""
                        : absl::StrCat(", with the last delivered change committed ",
                                       FormatTimeSpan(age), " ago"));
}

void AddSlotLines(const StatusReport& report, const AssessedSlot& assessed, std::string& text) {
  const SlotForecast& forecast = assessed.forecast;
  const SlotFigures& slot = forecast.slot;
  AddLine(text, "slot", slot.name, ", ", NameOf(slot.state),
          slot.holder_pid == 0 ? "" : absl::StrCat(" in server process ", slot.holder_pid));
  const std::string trend = DescribeTrend(forecast);
  AddLine(text, "lag", FormatSize(slot.lag_bytes), trend.empty() ? "" : ", ", trend);
  AddLine(text, "retained", FormatSize(slot.retained_bytes));
  if (slot.state != SlotState::kInvalid)
    AddLine(text, "headroom", slot.headroom_bytes ? FormatSize(*slot.headroom_bytes) : "no limit");
  if (forecast.time_left) AddLine(text, "time left", FormatTimeSpan(*forecast.time_left));
  if (report.failover_risks) {
    AddLine(text, "failover", report.failover_risks->empty() ? "safe" : "not safe: ",
            absl::StrJoin(*report.failover_risks, ". Also, "));
  }
  for (const std::string& finding : assessed.findings) AddLine(text, "warning", finding);
}

Json PositionJson(const std::optional<Position>& position) {
  if (!position) return {};
  const Witness& last = position->cursor.last;
  const std::string committed = absl::FormatTime(
      "%Y-%m-%dT%H:%M:%E6SZ", absl::FromUnixMicros(last.commit_time_us), absl::UTCTimeZone());
  return Json::Object({{"lsn", position->cursor.lsn.ToString()},
                       {"timeline", position->timeline},
                       {"last_commit_time", last.xid == 0 ? Json() : Json(committed)},
                       {"snapshot_pending", position->owes_snapshot()}});
}

Json::Members AddPolledTables(const std::vector<PolledTableState>& tables, int64_t now_us,
                              std::string& text) {
  std::vector<Json> backlogs;
  for (const PolledTableState& table : tables) {
    AddLine(text, "table", DescribePending(table, now_us));
    const bool has_age = table.backlog.rows == 0 || table.backlog.oldest_us != 0;
    backlogs.push_back(Json::Object(
        {{"table", table.name},
         {"pending_rows", table.backlog.rows},
         {"oldest_pending_age_seconds",
          has_age ? Json(absl::ToDoubleSeconds(OldestPendingAge(table, now_us))) : Json()}}));
  }
  return {{"tables", Json::Array(backlogs)}};
}

Json::Members AddPositionAndSlot(const StatusReport& report,
                                 const std::optional<AssessedSlot>& slot, std::string& text) {
  AddLine(text, "database", report.database, ", on ", report.server.Describe());
  if (report.position) AddPositionLine(*report.position, report.now_us, text);
  Json config;
  if (report.config) {
    const std::string written = absl::FormatTime(
        "%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(report.config->written_us), absl::UTCTimeZone());
    AddLine(text, "config", report.config->is_given_one ? "this one" : "another than this one",
            ", written at ", written,
            report.config->is_given_one ? "" : ". To run this one, reload the relay with SIGHUP");
    config = Json::Object({{"written_at", written}, {"is_this_one", report.config->is_given_one}});
  }
  if (slot) {
    AddSlotLines(report, *slot, text);
  } else {
    AddLine(text, "slot", report.slot_name, ", does not exist");
  }
  const std::optional<std::vector<std::string>>& risks = report.failover_risks;
  return {{"position", PositionJson(report.position)},
          {"config", config},
          {"server", ServerJson(report.server)},
          {"slot", slot ? SlotJson(*slot) : Json()},
          {"failover_risks", risks ? Json::Array({risks->begin(), risks->end()}) : Json()}};
}

}  // namespace

Rendering Render(const StatusReport& report, const std::optional<AssessedSlot>& slot) {
  const auto& [state, detail, well] = report.condition;
  const bool ok = well && (!slot || slot->findings.empty());
  std::string text;
  AddLine(text, "connector", report.connector);
  AddLine(text, "state", StatusWord(state), detail.empty() ? "" : ": ", detail);
  Json::Members members = report.polled_tables
                              ? AddPolledTables(*report.polled_tables, report.now_us, text)
                              : AddPositionAndSlot(report, slot, text);
  members.insert(members.begin(), {{"ok", ok},
                                   {"connector", report.connector},
                                   {"state", StatusWord(state)},
                                   {"detail", detail},
                                   {"held_event", report.held_event}});
  return {.text = std::move(text),
          .json = Json::Object(members),
          .finding = !ok,
          // The state is unknown if the brokers do not answer, and they are not waited for twice.
          .lacks_trend = slot && state != ConnectorState::kUnknown};
}

}  // namespace walpost

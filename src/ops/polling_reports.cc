#include "walpost/ops/polling_reports.h"

#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/feed/recover.h"
#include "walpost/outbox/poller.h"

namespace walpost {
namespace {

absl::Duration OldestPendingAge(const PolledTableState& table, const Clock& clock) {
  const int64_t since_us = table.backlog.oldest_us;
  return absl::Microseconds(since_us == 0 ? 0
                                          : std::max<int64_t>(clock.WallTimeUs() - since_us, 0));
}

std::string DescribePending(const PolledTableState& table, const Clock& clock) {
  const int64_t rows = table.backlog.rows;
  return absl::StrCat(table.name, " has ", rows, rows == 1 ? " pending row" : " pending rows",
                      table.backlog.oldest_us == 0
                          ? ""
                          : ", the oldest for " + FormatTimeSpan(OldestPendingAge(table, clock)));
}

}  // namespace

absl::Status CheckPolledTables(Connector& connector, Report& report) {
  using enum Report::Level;
  ASSIGN_OR_RETURN(const std::vector<PolledTableState> tables, SurveyPolling(connector.parts()));
  for (const PolledTableState& table : tables) {
    if (!report.Passes("polling", table.fault)) continue;
    report.Add(kPass, "polling", DescribePending(table, connector.clock));
    if (!table.index_sql.empty()) {
      report.Add(kWarn, "polling",
                 absl::StrCat("each poll reads the whole table. Run: ", table.index_sql));
    }
    if (!table.has_order) {
      report.Add(kWarn, "polling",
                 absl::StrCat(table.name, " has no identity column and no created_at, so its rows ",
                              "are sent in no order; set walpost.time.column"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckPollingIsNotHeld(Connector& connector) {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(connector.settings, *connector.sink));
  const std::optional<HeldEvent> held = FindHeldEvent(journal);
  if (!held) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("held at event ", held->id, ": ", held->cause));
}

absl::StatusOr<Sighting> SightPolling(Connector& connector) {
  ASSIGN_OR_RETURN(const std::vector<PolledTableState> tables, SurveyPolling(connector.parts()));
  const absl::StatusOr<Journal> journal = ReadJournal(connector.settings, *connector.sink);
  const std::optional<HeldEvent> held = journal.ok() ? FindHeldEvent(*journal) : std::nullopt;
  std::pair<std::string, std::string> state = {"polling", ""};
  std::string lines;
  std::vector<Json> backlogs;
  for (const PolledTableState& table : tables) {
    RETURN_IF_ERROR(table.fault);
    if (table.poller_pid == 0) state = {"stopped", "no relay polls " + table.name};
    absl::StrAppendFormat(&lines, "%-10s %s\n", "table",
                          Printable(DescribePending(table, connector.clock)));
    backlogs.push_back(
        Json::Object({{"table", table.name},
                      {"pending_rows", table.backlog.rows},
                      {"oldest_pending_age_seconds",
                       absl::ToDoubleSeconds(OldestPendingAge(table, connector.clock))}}));
  }
  if (!journal.ok()) state = {"unknown", std::string(journal.status().message())};
  if (held) state = {"held", absl::StrCat("at event ", held->id, ": ", held->cause)};
  const auto& [word, detail] = state;
  const std::string& name = connector.settings.name;
  return Sighting{
      .text = absl::StrFormat("%-10s %s\n%-10s %s%s%s\n%s", "connector", Printable(name), "state",
                              word, detail.empty() ? "" : ": ", Printable(detail), lines),
      .json = Json::Object({{"ok", detail.empty()},
                            {"connector", name},
                            {"state", word},
                            {"detail", detail},
                            {"held_event", held ? Json(held->id) : Json()},
                            {"tables", Json::Array(backlogs)}}),
      .finding = !detail.empty()};
}

}  // namespace walpost

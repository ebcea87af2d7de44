#include "walpost/ops/polling_reports.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/feed/recover.h"

namespace walpost {

absl::Duration OldestPendingAge(const PolledTableState& table, int64_t now_us) {
  const int64_t since_us = table.backlog.oldest_us;
  return absl::Microseconds(since_us == 0 ? 0 : std::max<int64_t>(now_us - since_us, 0));
}

std::string DescribePending(const PolledTableState& table, int64_t now_us) {
  const int64_t rows = table.backlog.rows;
  return absl::StrCat(table.name, " has ", rows, rows == 1 ? " pending row" : " pending rows",
                      table.backlog.oldest_us == 0
                          ? ""
                          : ", the oldest for " + FormatTimeSpan(OldestPendingAge(table, now_us)));
}

absl::StatusOr<std::vector<PolledTableState>> InspectPolledTables(Connector& connector) {
  return PostgresPoller(connector.settings, connector.clock)
      .Inspect(connector.ReadKnownTables().outboxes);
}

absl::Status CheckPolledTables(Connector& connector, Report& report) {
  using enum Report::Level;
  ASSIGN_OR_RETURN(const std::vector<PolledTableState> tables, InspectPolledTables(connector));
  for (const PolledTableState& table : tables) {
    if (!report.Passes("polling", table.fault)) continue;
    report.Add(kPass, "polling", DescribePending(table, connector.clock.WallTimeUs()));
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
  return absl::FailedPreconditionError(
      absl::StrCat("held at event ", AsProse(held->id), ": ", held->cause));
}

}  // namespace walpost

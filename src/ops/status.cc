#include "walpost/ops/status.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/postgres/failover_check.h"

namespace walpost {
namespace {

StatusReport::Condition PausedCondition() {
  return {
      ConnectorState::kPaused,
      "the database keeps every event until the connector is resumed through a relay's REST API"};
}

StatusReport::Condition ConditionOf(const HeldEvent& held) {
  std::string detail = absl::StrCat("at event ", AsProse(held.id), ": ", held.cause);
  if (held.table.empty()) {
    absl::StrAppend(&detail, ". Fix the cause, or pass the event with `walpost skip --id ",
                    ShellWord(held.id), "`");
  }
  return {ConnectorState::kHeld, std::move(detail)};
}

StatusReport::Condition ConditionOf(const absl::StatusOr<StartupState>& survey,
                                    const Settings& settings) {
  if (!survey.ok()) return {ConnectorState::kUnknown, std::string(survey.status().message())};
  const std::optional<Position>& stored = survey->journal.position;
  if (settings.snapshot.mode == SnapshotMode::kInitialOnly && stored && !stored->retired) {
    if (stored->owes_snapshot())
      return {ConnectorState::kSnapshot, "the snapshot is not finished", true};
    return {ConnectorState::kFinished, "the snapshot was taken, and snapshot.mode is initial_only",
            true};
  }
  const bool in_use = survey->slot && survey->slot->holder_pid != 0;
  const std::optional<Gap> gap = OpenGap(*survey);
  if (gap && gap->kind != Gap::Kind::kTakeover)
    return {ConnectorState::kGap, std::string(gap->ToStatus().message())};
  if (survey->journal.is_paused()) return PausedCondition();
  if (const std::optional<HeldEvent> held = FindHeldEvent(survey->journal))
    return ConditionOf(*held);
  if (!stored || stored->retired) {
    if (survey->slot) {
      return {ConnectorState::kForeign,
              "the slot exists, but walpost has not taken it over. See `walpost check`", in_use};
    }
    if (stored && stored->polled) return {ConnectorState::kNew, "so far it has only polled", true};
    if (stored) return {ConnectorState::kDropped, "the next run starts afresh", true};
    return {ConnectorState::kNew, "it has never run", true};
  }
  if (!in_use)
    return {ConnectorState::kStopped, "no relay has the slot, so WAL piles up until one starts"};
  if (stored->owes_snapshot())
    return {ConnectorState::kSnapshot, "the tables' earlier rows are being sent", true};
  return {ConnectorState::kStreaming, "", true};
}

absl::Status ReadSlotStatus(Connector& connector, StatusReport& report) {
  const DatabaseSettings& database = connector.settings.database;
  if (!connector.source->Sql().ok()) RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  const absl::StatusOr<StartupState> survey = connector.ReadState();
  report.condition = ConditionOf(survey, connector.settings);
  report.database = database.name;
  report.slot_name = database.slot_name;
  ASSIGN_OR_RETURN(report.server, ReadSlots(*sql, database.slot_name));
  report.server_read_at = connector.clock.Now();
  RETURN_IF_ERROR(DateInactiveSlots(*sql, report.server).status());
  if (!survey.ok()) return absl::OkStatus();

  if (const std::optional<HeldEvent> held = FindHeldEvent(survey->journal))
    report.held_event = held->id;
  const std::optional<Position>& stored = survey->journal.position;
  if (stored && !stored->retired && stored->cursor.lsn) report.position = stored;
  if (survey->config.digest != 0) {
    report.config = {survey->config.written_us,
                     survey->config.digest == DigestOfConfig(connector.settings.masked)};
  }
  if (!survey->slot) return absl::OkStatus();
  ASSIGN_OR_RETURN(FailoverReadiness failover,
                   CheckFailover(*sql, database, survey->slot, connector.clock));
  if (failover.expected) report.failover_risks = std::move(failover.risks);
  return absl::OkStatus();
}

absl::Status ReadPollingStatus(Connector& connector, StatusReport& report) {
  ASSIGN_OR_RETURN(std::vector<PolledTableState> tables, InspectPolledTables(connector));
  report.condition = {ConnectorState::kPolling, "", true};
  for (const PolledTableState& table : tables) {
    RETURN_IF_ERROR(table.fault);
    if (table.poller_pid == 0)
      report.condition = {ConnectorState::kStopped, "no relay polls " + table.name};
  }
  report.polled_tables = std::move(tables);
  const absl::StatusOr<Journal> journal = ReadJournal(connector.settings, *connector.sink);
  if (!journal.ok()) {
    report.condition = {ConnectorState::kUnknown, std::string(journal.status().message())};
  } else if (journal->is_paused()) {
    report.condition = PausedCondition();
  } else if (const std::optional<HeldEvent> held = FindHeldEvent(*journal)) {
    report.condition = ConditionOf(*held);
    report.held_event = held->id;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StatusReport> ReadStatus(Connector& connector) {
  StatusReport report = {.connector = connector.settings.name};
  const absl::Status status = connector.uses_slot() ? ReadSlotStatus(connector, report)
                                                    : ReadPollingStatus(connector, report);
  if (!status.ok()) {
    connector.source->Disconnect();
    return status;
  }
  report.now_us = connector.clock.WallTimeUs();
  return report;
}

}  // namespace walpost

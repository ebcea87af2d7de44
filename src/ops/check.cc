#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/polling_reports.h"
#include "walpost/otlp/export_settings.h"
#include "walpost/pipeline/differences.h"

namespace walpost {
namespace {

using Level = Report::Level;

void CheckConfig(const Connector& connector, Report& report) {
  report.SetConfig(connector.settings.masked);
  report.Add(Level::kPass, "config",
             absl::StrCat("the connector ", connector.settings.name, " is valid"));
  for (const std::string& warning : connector.warnings) report.Add(Level::kWarn, "config", warning);
  for (const std::string& note : connector.pipeline->Notes())
    report.Add(Level::kNote, "config", note);
  if (const auto spans = ReadExportSettings(OtelVariables());
      report.Passes("traces", spans.status()) && spans->has_value()) {
    report.Add(Level::kNote, "traces", (*spans)->Describe());
  }
}

// Returns the finding if they pass.
absl::StatusOr<std::string> CheckBrokers(Connector& connector) {
  const std::string& topic = connector.settings.kafka.position_topic;
  const absl::StatusOr<TopicFacts> facts = connector.sink->Describe(topic);
  if (!absl::IsNotFound(facts.status())) {
    RETURN_IF_ERROR(facts.status());
    RETURN_IF_ERROR(CheckPositionTopic(topic, *facts));
  }
  // A connector that has no bad events needs neither this topic nor a right to it.
  const std::string& letters = connector.settings.dead_letters.topic;
  if (const absl::StatusOr<TopicFacts> kept = connector.sink->Describe(letters); kept.ok())
    RETURN_IF_ERROR(CheckDeadLetterTopic(letters, *kept));
  return absl::StrCat("the brokers answer; the position topic ", topic,
                      facts.ok() ? " exists" : " will be created");
}

// Whether a snapshot is due.
absl::StatusOr<bool> CheckPosition(Connector& connector, Report& report) {
  ASSIGN_OR_RETURN(const StartupState survey, connector.ReadState());
  if (const std::optional<Gap> gap = OpenGap(survey)) return gap->ToStatus();
  if (const std::optional<HeldEvent> held = FindHeldEvent(survey.journal)) {
    return absl::FailedPreconditionError(
        absl::StrCat("held at event ", held->id, ": ", held->cause));
  }
  if (!survey.never_sent.empty())
    report.Add(Level::kWarn, "position", DescribeNeverSent(survey.never_sent));
  const std::string from = survey.position.cursor.lsn.ToString();
  report.Add(Level::kPass, "position",
             absl::StrCat(survey.start == StartupState::Start::kTakeover
                              ? absl::StrCat("walpost will take over the slot at ", from)
                          : survey.position.cursor.lsn
                              ? absl::StrCat("delivered up to ", from, ", with no gap")
                              : "this is a first start",
                          survey.position.owes_snapshot() ? "; a snapshot is due" : ""));
  return survey.position.owes_snapshot();
}

void CheckServers(Connector& connector, Report& report, DatabaseSample& sample) {
  // The brokers are asked first, since their position topic says which tables were renamed.
  const absl::StatusOr<std::string> brokers = CheckBrokers(connector);
  const FormerNames former_names =
      brokers.ok() ? connector.ReadFormerNames().value_or(FormerNames()) : FormerNames();
  report.Passes("database", CheckDatabase(connector, former_names, report, sample));
  const bool brokers_answer = report.Passes("kafka", brokers.status());
  if (brokers_answer) report.Add(Level::kPass, "kafka", *brokers);
  absl::StatusOr<bool> snapshot_due = false;
  if (sample.can_stream && brokers_answer) snapshot_due = CheckPosition(connector, report);
  if (connector.settings.outbox.polling && brokers_answer)
    report.Passes("polling", CheckPollingIsNotHeld(connector));
  report.Passes("position", snapshot_due.status());
  CheckSignals(connector, sample, brokers_answer, report);
  // Without a snapshot, a row in the table may be long past.
  const bool would_hold =
      snapshot_due.value_or(false) && !connector.settings.dead_letters.tolerate_errors;
  CheckRecords(connector, sample, brokers_answer, would_hold ? Level::kFail : Level::kWarn, report);
}

absl::Status ListDifferences(const Settings& settings, const DatabaseSample& sample,
                             Report& report) {
  std::vector<Table> tables = sample.tables;
  tables.insert(tables.end(), sample.unsuitable_tables.begin(), sample.unsuitable_tables.end());
  ASSIGN_OR_RETURN(const std::vector<std::string> differences, FindDifferences(settings, tables));
  for (const std::string& difference : differences)
    report.Add(Level::kNote, "difference", difference);
  return absl::OkStatus();
}

}  // namespace

Report Check(Connector& connector) {
  Report report;
  DatabaseSample sample;
  CheckConfig(connector, report);
  connector.registries->Allow(RegistryUse::kPreview);
  if (connector.source != nullptr) CheckServers(connector, report, sample);
  for (const auto& [finding, is_fault] : connector.registries->Findings())
    report.Add(is_fault ? Level::kFail : Level::kPass, "registry", finding);
  report.Passes("config", ListDifferences(connector.settings, sample, report));
  return report;
}

}  // namespace walpost

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/polling_reports.h"
#include "walpost/otlp/export_settings.h"
#include "walpost/pipeline/differences.h"

namespace walpost {
namespace {

using Level = Report::Level;

void CheckConfig(const ConfigReview& review, const Connector* connector, Report& report) {
  for (const std::string& fault : review.faults) report.Add(Level::kFail, "config", fault);
  if (connector != nullptr) report.SetConfig(connector->settings.masked);
  const bool valid = connector != nullptr && review.faults.empty();
  if (valid) {
    report.Add(Level::kPass, "config",
               absl::StrCat("the connector ", connector->settings.name, " is valid"));
  }
  for (const std::string& warning : review.warnings) report.Add(Level::kWarn, "config", warning);
  if (const auto spans = ReadExportSettings(OtelVariables());
      report.Passes("traces", spans.status()) && spans->has_value()) {
    report.Add(Level::kNote, "traces", (*spans)->Describe());
  }
  if (!valid) return;
  for (const std::string& note : connector->pipeline->Notes())
    report.Add(Level::kNote, "config", note);
}

struct BrokerFindings {
  absl::Status login;
  absl::Status position_topic;
  absl::Status dead_letter_topic;
  std::string summary = "the brokers answer";

  bool position_can_be_read() const { return login.ok() && position_topic.ok(); }
};

// A topic that is missing or forbidden is an answer too.
absl::Status LoginFaultOf(const Settings& settings, const absl::Status& described) {
  if (absl::IsNotFound(described) || Classify(described) == Fault::kTopic) return absl::OkStatus();
  return NameMissingKey(settings, described);
}

BrokerFindings CheckBrokers(Connector& connector, const Doubts& doubts) {
  const std::string& topic = connector.settings.kafka.position_topic;
  const absl::StatusOr<TopicFacts> facts = connector.sink->Describe(topic);
  BrokerFindings found = {.login = LoginFaultOf(connector.settings, facts.status())};
  if (!found.login.ok() || doubts.own_topics) return found;
  if (!absl::IsNotFound(facts.status()))
    found.position_topic = facts.ok() ? CheckPositionTopic(topic, *facts) : facts.status();
  if (found.position_topic.ok()) {
    absl::StrAppend(&found.summary, "; the position topic ", topic,
                    facts.ok() ? " exists" : " will be created");
  }
  // A connector that has no bad events needs neither this topic nor a right to it.
  const std::string& letters = connector.settings.dead_letters.topic;
  if (const absl::StatusOr<TopicFacts> kept = connector.sink->Describe(letters); kept.ok())
    found.dead_letter_topic = CheckDeadLetterTopic(letters, *kept);
  return found;
}

// Whether a snapshot is due.
absl::StatusOr<bool> CheckPosition(Connector& connector, Report& report) {
  ASSIGN_OR_RETURN(const StartupState survey, connector.ReadState());
  if (const std::optional<Gap> gap = OpenGap(survey)) return gap->ToStatus();
  if (const std::optional<HeldEvent> held = FindHeldEvent(survey.journal)) {
    return absl::FailedPreconditionError(
        absl::StrCat("held at event ", AsProse(held->id), ": ", held->cause));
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

// Nothing if the brokers were not asked.
std::optional<BrokerFindings> CheckServers(Connector& connector, const Doubts& doubts,
                                           Report& report, DatabaseSample& sample) {
  // The brokers are asked first, since their position topic says which tables were renamed.
  std::optional<BrokerFindings> brokers;
  if (connector.sink != nullptr) brokers = CheckBrokers(connector, doubts);
  if (connector.source != nullptr) {
    const FormerNames former_names =
        brokers && brokers->position_can_be_read() && !doubts.own_topics
            ? connector.ReadFormerNames().value_or(FormerNames())
            : FormerNames();
    report.Passes("database",
                  NameMissingKey(connector.settings,
                                 CheckDatabase(connector, doubts, former_names, report, sample)));
  }
  if (!brokers || !report.Passes("kafka", brokers->login)) return brokers;
  report.Add(Level::kPass, "kafka", brokers->summary);
  report.Passes("kafka", brokers->position_topic);
  report.Passes("kafka", brokers->dead_letter_topic);
  return brokers;
}

void NoteWhatIsUnchecked(const Doubts& doubts, Report& report) {
  std::vector<absl::string_view> parts;
  if (doubts.database) {
    parts.emplace_back("the database");
  } else if (doubts.capture) {
    parts.emplace_back("the publication, the tables, the slot");
  } else {
    if (doubts.chain) parts.emplace_back("what the transforms need of the publication");
    if (doubts.records || doubts.chain)
      parts.emplace_back(doubts.records ? "the tables' columns" : "the later transforms");
    if (doubts.slot) parts.emplace_back("the slot");
  }
  if (doubts.brokers) parts.emplace_back("the brokers");
  parts.emplace_back("the position, the records and their topics");
  report.Add(Level::kNote, "config",
             "not checked until the config is fixed: " + absl::StrJoin(parts, ", "));
}

// These need the whole config.
void CheckDelivery(Connector& connector, const BrokerFindings& brokers,
                   const DatabaseSample& sample, Report& report) {
  const bool brokers_answer = brokers.login.ok();
  absl::StatusOr<bool> snapshot_due = false;
  if (sample.can_stream && brokers.position_can_be_read())
    snapshot_due = CheckPosition(connector, report);
  if (connector.settings.outbox.polling && brokers.position_can_be_read())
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

Report CheckReviewed(const ConfigReview& review, Connector* loaded) {
  Report report;
  CheckConfig(review, loaded, report);
  if (loaded == nullptr) return report;
  Connector& connector = *loaded;
  DatabaseSample sample;
  connector.registries->Allow(RegistryUse::kPreview);
  const std::optional<BrokerFindings> brokers =
      CheckServers(connector, review.doubts, report, sample);
  const bool valid = review.faults.empty();
  if (valid && brokers) CheckDelivery(connector, *brokers, sample, report);
  for (const auto& [finding, is_fault] : connector.registries->Findings())
    report.Add(is_fault ? Level::kFail : Level::kPass, "registry", finding);
  if (valid) {
    report.Passes("config", ListDifferences(connector.settings, sample, report));
  } else if (!connector.sources.offline) {
    NoteWhatIsUnchecked(review.doubts, report);
  }
  return report;
}

}  // namespace

absl::Status ProbeBrokers(Connector& connector) {
  return CheckBrokers(connector, {.own_topics = true}).login;
}

// What libpq and librdkafka say is all that there is to go by.
absl::Status NameMissingKey(const Settings& settings, const absl::Status& failure) {
  struct Symptom {
    absl::string_view text, key, effect;
  };
  constexpr Symptom kSymptoms[] = {
      {"no password supplied", "database.password", "and the server asks for one"},
      {"port 5432 failed: Connection refused", "database.port", "so it is 5432"},
      {"Disconnected", "producer.override.security.protocol", "so it is PLAINTEXT"}};
  for (const auto& [text, key, effect] : kSymptoms) {
    if (absl::StrContains(failure.message(), text) && settings.options.String(key, "").empty())
      return Annotate(failure, absl::StrCat("`", key, "` is missing, ", effect));
  }
  return failure;
}

Report Check(const ConfigReview& review) { return CheckReviewed(review, review.connector.get()); }

Report Check(Connector& connector) {
  return CheckReviewed({.warnings = connector.warnings}, &connector);
}

}  // namespace walpost

#include <cstdio>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/app/commands.h"
#include "walpost/app/connector.h"
#include "walpost/app/report.h"
#include "walpost/base/status.h"
#include "walpost/postgres/failover_check.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

using Level = Report::Level;

constexpr char kServerFactsQuery[] = R"sql(
  SELECT current_setting('server_version') AS version, current_user AS role,
         current_setting('synchronous_standby_names') AS synchronous,
         current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) AS free_slots,
         has_database_privilege(current_database(), 'CREATE') AS may_create)sql";

// Whether `status` is OK. If not, it becomes a problem in the report.
bool Passes(Report& report, absl::string_view subject, const absl::Status& status) {
  if (!status.ok()) report.Add(Level::kProblem, subject, status.message());
  return status.ok();
}

absl::Status CheckPublication(Connector& connector, const Inventory& inventory, const Rows& facts,
                              Report& report) {
  const Settings& settings = connector.settings;
  ASSIGN_OR_RETURN(const PublicationPlan plan,
                   PlanPublication(settings, inventory, connector.pipeline->NeedsOnlyInserts()));
  for (const std::string& warning : plan.warnings)
    report.Add(Level::kWarning, "publication", warning);
  if (plan.sql.empty()) {
    report.Add(Level::kOk, "publication",
               absl::StrCat(settings.database.publication_name, " exists"));
    return absl::OkStatus();
  }
  // Adding tables is planned only where the role may.
  const bool creates = inventory.publication().oid == 0;
  const auto owned = [](const Inventory::Captured& captured) { return captured.table.owned; };
  if (creates && !(facts.Boolean(0, "may_create") &&
                   std::all_of(inventory.captured().begin(), inventory.captured().end(), owned))) {
    return absl::PermissionDeniedError(
        absl::StrCat("this role may not create it. The tables' owner must run: ", plan.sql));
  }
  report.Add(Level::kOk, "publication", absl::StrCat("walpost will run: ", plan.sql));
  return absl::OkStatus();
}

absl::Status CheckDatabase(Connector& connector, Report& report) {
  const Settings& settings = connector.settings;
  RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  ASSIGN_OR_RETURN(const Rows facts, sql->Query(kServerFactsQuery));
  report.Add(Level::kOk, "database",
             absl::StrCat("PostgreSQL ", facts.Text(0, "version"), " at ", sql->address(),
                          " takes replication connections"));
  if (absl::StrContains(facts.Text(0, "synchronous"), '*')) {
    report.Add(Level::kWarning, "database",
               "synchronous_standby_names has '*', so walpost can count as a synchronous standby; "
               "name the real standbys instead");
  }

  ASSIGN_OR_RETURN(const Inventory inventory, Inventory::Read(*sql, settings));
  Passes(report, "publication", CheckPublication(connector, inventory, facts, report));
  for (const Inventory::Captured& captured : inventory.captured()) {
    ASSIGN_OR_RETURN(const Table table, ReadTable(*sql, captured.table));
    if (Passes(report, "table",
               Annotate(connector.pipeline->CheckTable(table), captured.state.name))) {
      report.Add(Level::kOk, "table", absl::StrCat(captured.state.name, " suits the config"));
    }
  }

  ASSIGN_OR_RETURN(const std::optional<Slot> slot, connector.source->FindSlot());
  const std::string& name = settings.database.slot_name;
  if (const std::string grants = MissingGrants(inventory, settings, facts.Text(0, "role"));
      !grants.empty()) {
    report.Add(slot ? Level::kWarning : Level::kProblem, "snapshot",
               absl::StrCat("this role cannot read the tables. Their owner must run: ", grants));
  }
  if (slot) {
    report.Add(Level::kOk, "slot",
               absl::StrCat(name, " is at ", slot->confirmed.ToString(),
                            slot->holder_pid != 0
                                ? absl::StrCat(", in use by server process ", slot->holder_pid)
                                : ", not in use"));
  } else if (facts.Integer(0, "free_slots") > 0) {
    report.Add(Level::kOk, "slot", absl::StrCat(name, " does not exist, and there is room for it"));
  } else {
    report.Add(Level::kProblem, "slot",
               "all replication slots are taken; drop one or raise max_replication_slots");
  }

  ASSIGN_OR_RETURN(const FailoverReadiness failover,
                   CheckFailover(*sql, settings.database, slot, connector.host));
  if (failover.risks.empty()) {
    report.Add(Level::kOk, "failover", "a failover would be safe now");
  } else {
    const bool checkable =
        failover.expected && slot && Connection::SplitHosts(settings.database).size() > 1;
    report.Add(checkable           ? Level::kProblem
               : failover.expected ? Level::kWarning
                                   : Level::kNote,
               "failover",
               absl::StrCat("a failover would not be safe now: ",
                            absl::StrJoin(failover.risks, ". Also, ")));
  }
  return absl::OkStatus();
}

absl::Status CheckKafka(Connector& connector, Report& report) {
  const std::string& topic = connector.settings.kafka.position_topic;
  const absl::StatusOr<TopicFacts> facts = connector.sink->Describe(topic);
  if (!absl::IsNotFound(facts.status())) {
    RETURN_IF_ERROR(facts.status());
    RETURN_IF_ERROR(CheckPositionTopic(topic, *facts));
  }
  report.Add(Level::kOk, "kafka",
             absl::StrCat("the brokers answer; the position topic ", topic,
                          facts.ok() ? " exists" : " will be created"));
  return absl::OkStatus();
}

absl::Status CheckPosition(Connector& connector, Report& report) {
  ASSIGN_OR_RETURN(const Survey survey, TakeSurvey(connector.parts()));
  if (const std::optional<Gap> gap = OpenGap(survey)) return gap->ToStatus();
  if (const std::optional<HeldEvent> held = FindHeldEvent(survey.journal)) {
    return absl::FailedPreconditionError(
        absl::StrCat("held at event ", held->id, ": ", held->cause));
  }
  const std::string from = survey.position.cursor.lsn.ToString();
  report.Add(Level::kOk, "position",
             absl::StrCat(survey.start == Survey::Start::kTakeover
                              ? absl::StrCat("walpost will take over the slot at ", from)
                          : survey.position.cursor.lsn
                              ? absl::StrCat("delivered up to ", from, ", with no gap")
                              : "this is a first start",
                          survey.position.snapshot_pending ? "; a snapshot is due" : ""));
  return absl::OkStatus();
}

}  // namespace

int CheckCommand(const ConfigSources& sources, bool json, const Host& host) {
  Report report;
  const absl::StatusOr<std::unique_ptr<Connector>> loaded = Connector::Load(sources, host);
  if (Passes(report, "config", loaded.status())) {
    Connector& connector = **loaded;
    report.Add(Level::kOk, "config",
               absl::StrCat("the connector ", connector.settings.name, " is valid"));
    for (const std::string& warning : connector.warnings)
      report.Add(Level::kWarning, "config", warning);
    for (const std::string& note : connector.pipeline->Notes())
      report.Add(Level::kNote, "config", note);
    if (!sources.offline) {
      const bool database = Passes(report, "database", CheckDatabase(connector, report));
      const bool kafka = Passes(report, "kafka", CheckKafka(connector, report));
      if (database && kafka) Passes(report, "position", CheckPosition(connector, report));
    }
  }
  if (!loaded.ok() && !json) return ExitForConfig(loaded.status());
  std::fputs((json ? report.ToJson() : report.ToText()).c_str(), stdout);
  return !loaded.ok() ? kExitBadUsage : report.has_problems() ? kExitFailure : kExitSuccess;
}

}  // namespace walpost

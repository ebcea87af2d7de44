#include "walpost/scratch/plan.h"

#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/postgres/scratch_sql.h"
#include "walpost/postgres/server_facts.h"
#include "walpost/scratch/removal.h"

namespace walpost {
namespace {

absl::Status RefuseCapture(const Settings& settings, const ScratchNames& names) {
  const TableFilter& capture = settings.capture;
  if (!capture.Captures(names.sql_name(), kScratchTable)) return absl::OkStatus();
  const std::string schemas = absl::StrCat(ScratchNames::kSqlPrefix, ".*");
  return absl::InvalidArgumentError(absl::StrCat(
      "the connector ", settings.name, " would itself capture the scratch table ", names.sql_name(),
      ".", kScratchTable, ", and send its rows to the application's topics. ",
      capture.schemas.include.empty() ? "Add " + schemas + " to schema.exclude.list"
                                      : "Narrow schema.include.list to leave out " + schemas,
      ", and restart the connector with that config first"));
}

// Its partitions and replicas are those of the connector's own new topics, since they decide what a
// lost broker does to it.
TopicCreationGroup PlanEventsTopic(const Settings& settings, const ScratchArguments& arguments) {
  const std::vector<TopicCreationGroup>& groups = settings.kafka.topic_creation;
  TopicCreationGroup topic = groups.empty() ? TopicCreationGroup() : groups.back();
  if (arguments.partitions > 0) topic.partitions = arguments.partitions;
  if (arguments.replicas > 0) topic.replication_factor = arguments.replicas;
  // Compaction or a short retention would look like a loss.
  topic.config["cleanup.policy"] = "delete";
  topic.config["retention.ms"] = absl::StrCat(absl::ToInt64Milliseconds(absl::Hours(48)));
  topic.config["retention.bytes"] = "-1";
  return topic;
}

absl::Status PlanDatabase(Connector& connector, ScratchPlan& plan) {
  const DatabaseSettings& database = connector.settings.database;
  RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  ASSIGN_OR_RETURN(const ServerFacts facts, ServerFacts::Read(*sql));
  ASSIGN_OR_RETURN(const std::optional<Slot> slot, connector.source->slot().Find());
  ASSIGN_OR_RETURN(plan.failover, CheckFailover(*sql, database, slot, connector.clock));
  ASSIGN_OR_RETURN(plan.other_publications, ListPublicationsOfAllTables(*sql));
  plan.server = sql->address();
  plan.failover_slot = sql->server_version() >= kFailoverSlotsSince &&
                       (database.slot_failover || (slot && slot->failover));
  plan.expects_slot_copy = slot ? !plan.failover.lacks_copy : plan.failover_slot;
  if (!facts.may_create) {
    plan.obstacles.push_back(absl::StrCat(
        "the role may not create a schema and a publication. The database's owner must run: ",
        GrantForScratch(database.name, facts.role)));
  }
  if (facts.slots >= facts.max_slots) {
    plan.obstacles.push_back(absl::StrCat(
        "all ", facts.max_slots,
        " replication slots are taken. Drop an unused one, or raise max_replication_slots"));
  }
  if (absl::StrContains(facts.synchronous_standby_names, '*')) {
    plan.obstacles.emplace_back(
        "synchronous_standby_names has '*', so the application's commits could wait for the "
        "scratch "
        "relay in place of a standby. Name the real standbys instead");
  }
  return absl::OkStatus();
}

absl::Status PlanTopics(Connector& connector, ScratchPlan& plan) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, connector.sink->OpenScanner());
  absl::Status creatable = RetryUntilDeadline(connector.clock, [&] {
    return CreateTopic(*client, plan.names.events_topic(), plan.topic, /*validate_only=*/true);
  });
  if (Classify(creatable) != Fault::kTopic && Classify(creatable) != Fault::kOutage)
    return creatable;
  plan.obstacles.emplace_back(WithScratchAcls(creatable, plan.exactly_once).message());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ScratchPlan> PlanScratch(Connector& connector, const ScratchArguments& arguments) {
  const Settings& settings = connector.settings;
  if (!connector.uses_slot()) {
    return absl::InvalidArgumentError(
        "this command relays from a scratch slot, and the connector polls. If the server has "
        "logical replication, add --set walpost.source=slot");
  }
  ScratchPlan plan = {.names = ScratchNames(settings.kafka.position_topic, std::random_device()()),
                      .database = settings.database.name,
                      .exactly_once = settings.exactly_once,
                      .topic = PlanEventsTopic(settings, arguments)};
  RETURN_IF_ERROR(RefuseCapture(settings, plan.names));
  plan.statements = ScratchStatements(plan.names.sql_name());
  const absl::Status planned = PlanDatabase(connector, plan);
  connector.source->Disconnect();
  RETURN_IF_ERROR(planned);
  RETURN_IF_ERROR(PlanTopics(connector, plan));
  ASSIGN_OR_RETURN(const Removal earlier, CleanUp(connector, /*remove=*/false));
  for (const std::string& object : earlier.found)
    plan.warnings.push_back("an earlier run has left the " + object + "; --cleanup removes it");
  for (const std::string& run : earlier.running)
    plan.warnings.push_back("the run " + run + " is going on, and shares the servers");
  return plan;
}

absl::StatusOr<Settings> ScratchSettings(const Settings& given, const ScratchNames& names,
                                         bool failover_slot) {
  // Made from nothing, so that no key of the given config can name a slot, a topic, a query or a
  // registry that the scratch connector would then share with it.
  const std::string name = names.sql_name();
  const Properties keys = {
      {"topic.prefix", name},
      {"database.hostname", "replaced"},
      {"database.user", "replaced"},
      {"database.dbname", given.database.name},
      {"slot.name", name},
      {"publication.name", name},
      {"publication.autocreate.mode", "disabled"},
      {"table.include.list", absl::StrCat(name, ".", kScratchTable)},
      // Every slot carries the application's logical messages, whatever its publication.
      {"message.prefix.include.list", name},
      {"snapshot.mode", "no_data"},
      {"errors.deadletterqueue.topic.name", names.dead_letter_topic()},
      {"transforms", "outbox"},
      {"transforms.outbox.type", "io.debezium.transforms.outbox.EventRouter"},
      {"transforms.outbox.route.topic.replacement", names.events_topic()},
      {"transforms.outbox.table.expand.json.payload", "true"},
      {"transforms.outbox.table.fields.additional.placement", "type:header:eventType"},
      {"key.converter", "org.apache.kafka.connect.storage.StringConverter"},
      {"value.converter", "org.apache.kafka.connect.json.JsonConverter"},
      {"value.converter.schemas.enable", "false"}};
  ASSIGN_OR_RETURN(Settings settings, LoadSettings({.offline = true, .posted = keys}));
  settings.database.connection = given.database.connection;
  settings.database.connection["application_name"] = name;
  settings.database.initial_statements = given.database.initial_statements;
  settings.database.login = given.database.login;
  settings.database.slot_failover = failover_slot;
  settings.kafka = given.kafka;
  settings.kafka.position_topic = names.position_topic();
  settings.kafka.topic_creation.clear();
  settings.exactly_once = given.exactly_once;
  return settings;
}

std::string ScratchAcls(bool exactly_once) {
  const std::string add =
      "kafka-acls.sh --add --allow-principal User:NAME --resource-pattern-type prefixed ";
  return absl::StrCat(
      add, "--topic ", ScratchNames::kTopicPrefix,
      " --operation Create --operation Write --operation Read --operation DescribeConfigs "
      "--operation Delete",
      exactly_once ? absl::StrCat("; ", add, "--transactional-id ", ScratchNames::kTopicPrefix,
                                  " --operation Write")
                   : "");
}

absl::Status WithScratchAcls(const absl::Status& status, bool exactly_once) {
  const std::string message = absl::AsciiStrToLower(status.message());
  const auto says = [&](const char* word) { return absl::StrContains(message, word); };
  if (says("postgresql") || !(says("authori") || says("principal") || says("acl"))) return status;
  return absl::PermissionDeniedError(
      absl::StrCat(absl::StripSuffix(status.message(), "."),
                   ". The principal needs: ", ScratchAcls(exactly_once)));
}

}  // namespace walpost

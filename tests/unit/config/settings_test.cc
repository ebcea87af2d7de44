#include "tests/unit/config/config_files.h"

namespace walpost {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Pair;

using SettingsTest = ConfigFilesTest;

TEST_F(SettingsTest, DefaultsAreDebeziums) {
  const Settings settings = Load("");
  EXPECT_EQ(settings.name, "shop");
  EXPECT_EQ(settings.debezium_offsets.connector_name, "");
  EXPECT_EQ(settings.database.slot_name, "debezium");
  EXPECT_EQ(settings.database.publication_name, "dbz_publication");
  EXPECT_EQ(settings.snapshot.mode, SnapshotMode::kInitial);
  EXPECT_TRUE(settings.skipped.truncates);
  EXPECT_FALSE(settings.exactly_once || settings.dead_letters.tolerate_errors);
  EXPECT_THAT(settings.kafka.producer, IsEmpty());
  EXPECT_THAT(settings.kafka.topic_creation, IsEmpty());
  EXPECT_EQ(settings.kafka.position_topic, "__walpost-position.shop.debezium");
  EXPECT_EQ(settings.dead_letters.topic, "__walpost-dead-letters.shop.debezium");
  EXPECT_THAT(settings.warnings, Contains(HasSubstr("JsonConverter with schemas")));
}

TEST_F(SettingsTest, AClassThatCannotRunIsRefusedWithWhatToWrite) {
  EXPECT_THAT(Fault("connector.class=PostgresCdcSourceV2"), HasSubstr("`value.converter`"));
  EXPECT_THAT(Fault("post.processors=p\npost.processors.p.type=com.example.Mine"),
              HasSubstr("com.example.Mine is not supported"));
  EXPECT_THAT(Fault("post.processors=p"), HasSubstr("`post.processors.p.type`"));
}

TEST_F(SettingsTest, ABadValueNamesItsKey) {
  for (const std::string line : {"database.port=0",
                                 "database.hostname=db:x",
                                 "database.hostname=jdbc:postgresql://db",
                                 "database.user=",
                                 "database.sslmode=yes",
                                 "database.sslkey=client.p12",
                                 "database.sslfactory=com.example.Factory",
                                 "topic.prefix=a b",
                                 "slot.name=Orders",
                                 "snapshot.mode=custom",
                                 "skipped.operations=none,c",
                                 "table.include.list=(",
                                 "heartbeat.interval.ms=10s",
                                 "plugin.name=other",
                                 "errors.tolerance=some",
                                 "topic.creation.default.partitions=0",
                                 "walpost.position.topic=a/b",
                                 "producer.override.compression.type=brotli",
                                 "producer.override.security.protocol=TLS",
                                 "replica.identity.autoset.values=public.t",
                                 "replica.identity.autoset.values=public.t:INDEX",
                                 "replica.identity.autoset.values=(:FULL"}) {
    EXPECT_THAT(Fault(line), HasSubstr("`" + line.substr(0, line.find('=')) + "`"));
  }
  sources_.bootstrap_servers = "";
  EXPECT_THAT(Fault(""), HasSubstr("--bootstrap-servers"));
}

TEST_F(SettingsTest, MapsTheDriversSettingsToLibpq) {
  const Settings settings = Load(R"(
      database.hostname=a, b:6432,[::1]:7,::2
      database.port=5433
      database.ssl=TRUE
      driver.sslrootcert=/ca.pem
      database.currentSchema=app, public
      database.initial.statements=SET a = 'x;;y'; SET b = 1;)");
  EXPECT_THAT(settings.database.connection,
              IsSupersetOf({Pair("host", "a,b,::1,::2"), Pair("port", "5433,6432,7,5433"),
                            Pair("sslmode", "verify-full"), Pair("sslrootcert", "/ca.pem"),
                            Pair("options", " -c search_path=app,\\ public")}));
  EXPECT_THAT(settings.database.initial_statements, ElementsAre("SET a = 'x;y'", "SET b = 1"));
}

TEST_F(SettingsTest, FiltersMatchWholeNamesInAnyCase) {
  const TableFilter capture = Load(R"(table.include.list=public.out.*, app.t\\d{1\\,2})").capture;
  EXPECT_TRUE(capture.Captures("PUBLIC", "Outbox"));
  EXPECT_TRUE(capture.Captures("app", "t12"));
  EXPECT_FALSE(capture.Captures("app", "t123"));
  EXPECT_FALSE(Load("").capture.Captures("pg_catalog", "pg_class"));
  EXPECT_THAT(Fault("table.include.list=a\ntable.exclude.list=b"), HasSubstr("keep one"));
}

TEST_F(SettingsTest, SnapshotModes) {
  const std::string based =
      "configuration_based\nsnapshot.mode.configuration.based.start.stream=true";
  const std::pair<std::string, SnapshotMode> cases[] = {
      {"NEVER", SnapshotMode::kNoData},
      {"exported", SnapshotMode::kInitial},
      {"when_needed", SnapshotMode::kInitial},
      {"initial_only", SnapshotMode::kInitialOnly},
      {based, SnapshotMode::kNoData},
      {based + "\nsnapshot.mode.configuration.based.snapshot.data=true", SnapshotMode::kAlways}};
  for (const auto& [word, mode] : cases) {
    EXPECT_EQ(Load("snapshot.mode=" + word).snapshot.mode, mode) << word;
  }
}

TEST_F(SettingsTest, OldNamesApplyUnlessTodaysDebeziumWouldIgnoreThem) {
  const std::string old = R"(
      database.server.name=old
      table.whitelist=public.outbox
      truncate.handling.mode=include
      transaction.topic=${database.server.name}.tx
      transforms=r
      transforms.r.type=io.debezium.transforms.outbox.EventRouter
      transforms.r.table.fields.additional.error.on.missing=false
      transforms.r.table.field.event.payload.id=order_id)";
  const Settings first = LoadFile("database.hostname=h\ndatabase.user=u\ndatabase.dbname=d" + old);
  EXPECT_EQ(first.topic_prefix, "old");
  EXPECT_FALSE(first.capture.Captures("public", "other"));
  EXPECT_FALSE(first.skipped.truncates);
  EXPECT_EQ(first.options.Find("topic.transaction"), "tx");
  EXPECT_EQ(first.options.Find("transforms.r.table.field.additional.missing"), "ignore");
  EXPECT_EQ(first.options.Find("transforms.r.table.field.event.key"), "order_id");

  const Settings current = Load(old);
  EXPECT_EQ(current.topic_prefix, "shop");
  EXPECT_EQ(current.options.Find("transforms.r.table.field.event.key"), std::nullopt);
}

TEST_F(SettingsTest, WhoeverNamesAConverterGivesItsSettings) {
  UseWorker(
      "key.converter=WorkerKey\nkey.converter.a=worker\n"
      "value.converter=WorkerValue\nvalue.converter.a=worker");
  const Settings settings = Load("key.converter.a=mine\nvalue.converter=Mine");
  EXPECT_EQ(settings.key_converter.class_name, "WorkerKey");
  EXPECT_EQ(settings.key_converter.options.Find("a"), "worker");
  EXPECT_EQ(settings.value_converter.class_name, "Mine");
  EXPECT_EQ(settings.value_converter.options.Find("a"), std::nullopt);
  EXPECT_THAT(*ReviewUnreadKeys(settings), ElementsAre(HasSubstr("names no `key.converter`")));
}

TEST_F(SettingsTest, OverridesWinOverTheWorkersProducer) {
  sources_.bootstrap_servers = "";
  UseWorker(R"(
      bootstrap.servers=SSL://one:9092, two:9092
      offset.storage.topic=offsets
      rest.port=${vault:unused}
      producer.linger.ms=7
      producer.compression.type=gzip
      producer.security.protocol=SSL
      ssl.keystore.location=/for/the/worker)");
  const Settings settings =
      Load("producer.override.compression.type=LZ4\nproducer.override.max.request.size=5000000");
  EXPECT_EQ(settings.kafka.producer, (Properties{{"compression.type", "lz4"}, {"linger.ms", "7"}}));
  EXPECT_EQ(settings.kafka.client,
            (Properties{{"bootstrap.servers", "one:9092,two:9092"}, {"security.protocol", "SSL"}}));
  EXPECT_EQ(settings.kafka.max_request_bytes, 5'000'000);
  EXPECT_EQ(settings.debezium_offsets.topic, "offsets");
}

TEST_F(SettingsTest, TheWorkersOwnLoginNeverGoesToOtherBrokers) {
  sources_.bootstrap_servers = "";
  UseWorker("bootstrap.servers=one:9092\nsecurity.protocol=SASL_SSL\nsasl.jaas.config=login");
  EXPECT_THAT(Load("").kafka.client, Contains(Pair("sasl.jaas.config", "login")));
  EXPECT_THAT(Load("producer.override.bootstrap.servers=two:9092").kafka.client,
              ElementsAre(Pair("bootstrap.servers", "two:9092")));
}

TEST_F(SettingsTest, Guarantees) {
  EXPECT_TRUE(Load("exactly.once.support=REQUIRED").exactly_once);
  EXPECT_FALSE(Load("exactly.once.support=requested").exactly_once);
  EXPECT_TRUE(Load("errors.tolerance=all").dead_letters.tolerate_errors);
  EXPECT_TRUE(Load("event.processing.failure.handling.mode=skip").dead_letters.tolerate_errors);
  EXPECT_THAT(Load("producer.override.acks=1").kafka.producer, IsEmpty());
  UseWorker("exactly.once.source.support=enabled");
  EXPECT_TRUE(Load("").exactly_once);
}

TEST_F(SettingsTest, TopicGroupsComeBeforeTheDefaultAndInheritItsCounts) {
  const std::string lines = R"(
      topic.creation.default.partitions=3
      topic.creation.default.replication.factor=2
      topic.creation.default.retention.ms=1
      topic.creation.groups=none,big
      topic.creation.big.include=big.*
      topic.creation.big.exclude=bigger
      topic.creation.big.partitions=50
      topic.creation.big.cleanup.policy=compact)";
  const std::vector<TopicCreationGroup> groups = Load(lines).kafka.topic_creation;
  ASSERT_EQ(groups.size(), 2);
  EXPECT_TRUE(groups[0].topics.Allows("big1"));
  EXPECT_FALSE(groups[0].topics.Allows("bigger") || groups[0].topics.Allows("BIG"));
  EXPECT_EQ(groups[0].partitions, 50);
  EXPECT_EQ(groups[0].replication_factor, 2);
  EXPECT_EQ(groups[0].config, (Properties{{"cleanup.policy", "compact"}}));
  EXPECT_EQ(groups[1].config, (Properties{{"retention.ms", "1"}}));
  UseWorker("bootstrap.servers=one:9092\ntopic.creation.enable=false");
  EXPECT_THAT(Load(lines).kafka.topic_creation, IsEmpty());
}

}  // namespace
}  // namespace walpost

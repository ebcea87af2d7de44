#include "tests/unit/config/config_files.h"
#include "walpost/config/debezium_offset.h"

namespace walpost {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Key;
using testing::Not;

class SignalSettingsTest : public ConfigFilesTest {
 protected:
  static constexpr char kWorkerWithLogin[] =
      "bootstrap.servers=broker:9092\nsecurity.protocol=SASL_PLAINTEXT\nsasl.jaas.config=secret\n";

  absl::StatusOr<Settings> Post(Properties config) {
    config.insert({{"database.hostname", "db"},
                   {"database.user", "relay"},
                   {"database.dbname", "shop"},
                   {"topic.prefix", "shop"}});
    sources_.posted = config;
    return LoadSettings(sources_);
  }
};

TEST_F(SignalSettingsTest, TheSignalTableIsCapturedButNotInTheFirstSnapshot) {
  for (const std::string name : {"ops.signals", " \"ops\".\"Signals\" ", "shop.ops.signals"}) {
    const Settings settings = Load("table.include.list=public.a\nsignal.data.collection=" + name);
    EXPECT_TRUE(settings.signals.from_table);
    EXPECT_TRUE(settings.capture.Captures("ops", "signals")) << name;
    EXPECT_FALSE(settings.capture.Captures("ops", "signals2"));
    EXPECT_FALSE(settings.snapshot.tables.Allows("ops.signals"));
  }
  EXPECT_FALSE(
      Load("signal.data.collection=a.b\nsignal.enabled.channels=Kafka").signals.from_table);
}

TEST_F(SignalSettingsTest, ChannelsHaveDebeziumsDefaults) {
  const SignalSettings signals = Load("signal.enabled.channels=KAFKA, file,jmx").signals;
  EXPECT_EQ(signals.topic, "shop-signal");
  EXPECT_EQ(signals.group, "kafka-signal");
  EXPECT_EQ(signals.file, "file-signals.txt");
  EXPECT_EQ(Load("signal.file=f\nsignal.kafka.topic=t").signals.file, "");
}

TEST_F(SignalSettingsTest, NamesTheKeyAtFault) {
  EXPECT_THAT(Fault("signal.data.collection=signals"), HasSubstr("SCHEMA.TABLE"));
  EXPECT_THAT(Fault("signal.enabled.channels=mine"), HasSubstr("file, kafka, source"));
  EXPECT_THAT(Fault("notification.enabled.channels=sink"), HasSubstr("sink.topic.name`"));
  EXPECT_THAT(Fault("signal.enabled.channels=file\nwalpost.source=polling"), HasSubstr("polling"));
}

TEST_F(SignalSettingsTest, TheWorkersLoginGoesOnlyToItsOwnBrokers) {
  UseWorker(kWorkerWithLogin);
  const auto client = [&](const std::string& key, const std::string& value) {
    return Post({{"signal.enabled.channels", "kafka"}, {key, value}}).value().signals.kafka.client;
  };
  const auto has_login = Contains(Key("sasl.jaas.config"));
  EXPECT_THAT(client("read.only", "true"), has_login);
  EXPECT_THAT(client("signal.kafka.bootstrap.servers", "broker:9092"), has_login);
  EXPECT_THAT(client("signal.kafka.bootstrap.servers", "other:9092"), Not(has_login));
  EXPECT_THAT(client("signal.kafka.bootstrap.servers", "broker:9092,other:9092"), Not(has_login));
  EXPECT_THAT(client("signal.consumer.bootstrap.servers", "other:9092"), Not(has_login));
  EXPECT_THAT(client("signal.consumer.security.protocol", "SASL_PLAINTEXT"), Not(has_login));
}

TEST_F(SignalSettingsTest, APostedFileMustBeWhereTheOperatorAllows) {
  const auto takes = [&](const std::string& file) {
    return Post({{"signal.enabled.channels", "file"}, {"signal.file", file}}).ok();
  };
  EXPECT_FALSE(takes("/signals/shop"));
  EXPECT_FALSE(takes(""));
  UseWorker("walpost.signal.directory=/signals/");
  EXPECT_TRUE(takes("/signals/shop"));
  for (const char* file : {"", "shop", "/signals/../shop", "/signals/a/b", "/signals2/shop"})
    EXPECT_FALSE(takes(file)) << file;
}

TEST(UnfinishedSnapshotTest, LeavesOutATableWhoseLastRowWasSent) {
  const auto unfinished = [](const std::string& last_sent) {
    const std::string offset =
        R"({"lsn":1,"incremental_snapshot_correlation_id":"s1",
        "incremental_snapshot_maximum_key":"aced09","incremental_snapshot_collections":
        "[{\"incremental_snapshot_collections_id\":\"public.a\"},{)"
        R"(\"incremental_snapshot_collections_id\":\"public.b\",)"
        R"(\"incremental_snapshot_collections_additional_condition\":\"n > 1\",)"
        R"(\"incremental_snapshot_collections_surrogate_key\":\"n\"}]",
        "incremental_snapshot_primary_key":")";
    return ParseDebeziumOffset(offset + last_sent + "\"}").value().unfinished;
  };
  EXPECT_EQ(unfinished("aced01").size(), 2);
  EXPECT_THAT(unfinished("aced09"),
              testing::ElementsAre(testing::FieldsAre("public.b", "n > 1", "n", "s1")));
}

}  // namespace
}  // namespace walpost

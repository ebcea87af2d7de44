#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "tests/unit/config/config_files.h"
#include "walpost/base/clock.h"
#include "walpost/config/credentials.h"
#include "walpost/config/java_properties.h"

namespace walpost {
namespace {

class LoginsTest : public ConfigFilesTest {
 protected:
  class StillClock final : public Clock {
    absl::Time Now() const override { return absl::UnixEpoch(); }
    int64_t WallTimeUs() const override { return 0; }
    void Sleep(absl::Duration /*duration*/) const override {}
    bool stop_requested() const override { return false; }
  };

  absl::StatusOr<Settings> Post(const std::string& lines) {
    sources_.posted = ReadJavaProperties(Write("posted", kLeastConnector + lines)).value();
    return LoadSettings(sources_);
  }
  std::string PasswordNow(const Settings& settings) {
    return settings.credentials->Read("database.", clock_).values["password"];
  }

  StillClock clock_;
};

TEST_F(LoginsTest, ReadsAFileAgainAndKeepsItsLastValue) {
  const std::string path = Write("password", "one\n");
  const Settings settings = Load("driver.password=${dir:" + directory_ + ":password}");
  Write("password", "two\n");
  EXPECT_EQ(PasswordNow(settings), "two");
  Write("password", "");
  EXPECT_EQ(PasswordNow(settings), "two");
  std::filesystem::remove(path);
  EXPECT_EQ(PasswordNow(settings), "two");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(PasswordNow(settings), "two");
}

TEST_F(LoginsTest, APostedReferenceStaysWithinWhatIsAllowed) {
  std::filesystem::create_directory(directory_ + "/allowed");
  const std::string path = Write("allowed/password", "one");
  sources_.allowance.paths = {directory_ + "/allowed"};
  const Settings settings =
      Post("database.password=${dir:" + directory_ + "/allowed:password}").value();
  std::filesystem::remove(path);
  std::filesystem::create_symlink(Write("other", "two"), path);
  EXPECT_EQ(PasswordNow(settings), "one");
}

TEST_F(LoginsTest, ReadsAivensSslMode) {
  EXPECT_EQ(Load("database.ssl.mode=Require").database.connection["sslmode"], "require");
  EXPECT_EQ(
      Load("database.ssl.mode=require\ndatabase.sslmode=verify-ca").database.connection["sslmode"],
      "verify-ca");
}

TEST_F(LoginsTest, ReadsRdsIamInBothSpellings) {
  EXPECT_EQ(Load("").database.login->iam, std::nullopt);
  EXPECT_EQ(Load("database.connection.factory.class=a.PostgresAwsIamConnectionFactory")
                .database.login->iam,
            RdsIamSettings());
  EXPECT_EQ(Load("driver.wrapperPlugins=iam\ndatabase.iamRegion=EU-west-1\ndatabase.iamHost=h")
                .database.login->iam,
            (RdsIamSettings{.region = "eu-west-1", .host = "h"}));
  EXPECT_THAT(Fault("database.wrapperPlugins=iam,failover"), testing::HasSubstr("only iam"));
  EXPECT_THAT(Fault("database.connection.factory.class=a.B"), testing::HasSubstr("Java classes"));
  EXPECT_THAT(Fault("database.wrapperPlugins=iam\ndatabase.sslmode=disable"),
              testing::HasSubstr("TLS"));
  EXPECT_THAT(Fault("database.iamRegion=eu-west-1"), testing::HasSubstr("wrapperPlugins"));
}

TEST_F(LoginsTest, APostedConfigSendsRdsTokensOnlyToAllowedHosts) {
  const std::string iam = "database.wrapperPlugins=iam\ndatabase.iamHost=db\n";
  EXPECT_THAT(Post(iam).status().ToString(), testing::HasSubstr("--allow-identity 'db'"));
  sources_.allowance.identity_hosts = {*Regex::Compile("db")};
  EXPECT_EQ(Post(iam).status(), absl::OkStatus());
  EXPECT_THAT(Post(iam + "database.hostname=db,other").status().ToString(),
              testing::HasSubstr("'other'"));
}

TEST_F(LoginsTest, FitsEventHubs) {
  EXPECT_EQ(Load("").kafka.position_topic, "__walpost-position.shop.debezium");
  sources_.bootstrap_servers = "NS.servicebus.windows.net:9093";
  const Settings settings = Load("producer.override.connections.max.idle.ms=540000");
  EXPECT_EQ(settings.kafka.position_topic, "walpost-position.shop.debezium");
  EXPECT_EQ(settings.dead_letters.topic, "walpost-dead-letters.shop.debezium");
  EXPECT_EQ(settings.kafka.connection_max_idle, absl::Minutes(3));
  EXPECT_EQ(settings.kafka.metadata_max_age, absl::Minutes(3));
  EXPECT_EQ(settings.kafka.request_timeout, absl::Minutes(1));
  EXPECT_EQ(settings.kafka.max_request_bytes, 1'000'000);
  EXPECT_THAT(Fault("walpost.position.topic=_p"), testing::HasSubstr("no topic called _p"));
  EXPECT_THAT(Fault("heartbeat.interval.ms=1"), testing::HasSubstr("`topic.heartbeat.prefix`"));
  Load("heartbeat.interval.ms=1\ntopic.heartbeat.prefix=heartbeat");
  EXPECT_THAT(Fault("producer.override.compression.type=lz4"), testing::HasSubstr("gzip"));
}

}  // namespace
}  // namespace walpost

#include "absl/strings/str_cat.h"
#include "tests/unit/config/config_files.h"

namespace walpost {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ProvidersTest : public ConfigFilesTest {
 protected:
  std::string Password(const std::string& written) {
    return Load("database.password=" + written).database.connection["password"];
  }
};

TEST_F(ProvidersTest, ReadsFilesDirectoriesAndTheEnvironment) {
  Export("APP_PASSWORD", "from-${env:HOME}");
  const std::string file = Write("secrets", "\xEF\xBB\xBFpassword = from\\:file\r\n");
  Write("whole", "from-dir\n");
  EXPECT_EQ(Password("${file:" + file + ":password}"), "from:file");
  EXPECT_EQ(Password("${dir:" + directory_ + ":whole}"), "from-dir");
  EXPECT_EQ(Password("a-${env:APP_PASSWORD}-b"), "a-from-${env:HOME}-b");
  EXPECT_EQ(Password("${APP_PASSWORD}"), "from-${env:HOME}");
}

TEST_F(ProvidersTest, APasswordThatOnlyLooksLikeAReferenceStaysAsItIs) {
  for (const char* password : {"x${HOME}y", "x${a:b}", "{{abc}}", "@abc@", "${", "<abc>"}) {
    EXPECT_EQ(Password(password), password);
  }
}

TEST_F(ProvidersTest, NamesEverythingThatIsUnresolved) {
  EXPECT_THAT(
      Fault("database.user=${APP_USER}\ndatabase.password=${vault:db:password}\n"
            "database.hostname=<your-host>\nslot.name=@DB@_slot\n"
            "name={{ .Values.name }}\ndatabase.dbname=${file:/run/secrets/name}"),
      AllOf(HasSubstr("APP_USER is not set"), HasSubstr("no config provider `vault`"),
            HasSubstr("`database.hostname`: its value is a placeholder"), HasSubstr("`slot.name`"),
            HasSubstr("`name`"), HasSubstr("${dir:/run/secrets:name}")));
  const std::string file = Write("secrets", "other=hunter2");
  EXPECT_THAT(Fault("database.password=${file:" + file + ":password}"),
              AllOf(HasSubstr("has no key password"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(Fault("database.password=${file:/no/such/file:password}"),
              HasSubstr("cannot read /no/such/file"));
}

TEST_F(ProvidersTest, LeavesGroupsAndSqlAlone) {
  Export("group", "wrong");
  const Settings settings = Load(
      "transforms.r.route.topic.replacement=${group}.events\n"
      "heartbeat.action.query=SELECT $${\"a\": 1}$$, '{{a,b},{c,d}}'::text[]");
  EXPECT_EQ(settings.options.Find("transforms.r.route.topic.replacement"), "${group}.events");
  EXPECT_EQ(settings.heartbeat_query, "SELECT $${\"a\": 1}$$, '{{a,b},{c,d}}'::text[]");
}

TEST_F(ProvidersTest, OverridesComeBeforeProviders) {
  Export("APP_PASSWORD", "pw");
  sources_.overrides = {"database.password=${env:APP_PASSWORD}"};
  EXPECT_EQ(Password("${file:/no/such/file:password}"), "pw");
  sources_.overrides = {"hunter2"};
  EXPECT_EQ(Fault(""), "--set takes KEY=VALUE");
}

TEST_F(ProvidersTest, KeepsToTheWorkersAliasesAndRestrictions) {
  std::filesystem::create_directory(directory_ + "/open");
  Write("open/in", "k=inside");
  const std::string outside = Write("open-not", "k=outside");
  std::filesystem::create_symlink(outside, directory_ + "/open/link");
  Export("APP_PASSWORD", "pw");
  UseWorker(absl::StrCat(R"(
      config.providers=f,e
      config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
      config.providers.e.param.allowlist.pattern=APP_.*
      config.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider
      config.providers.f.param.allowed.paths=)",
                         directory_, "/open/"));
  EXPECT_EQ(Password("${f:" + directory_ + "/open/in:k}"), "inside");
  EXPECT_EQ(Password("${e:APP_PASSWORD}"), "pw");
  for (const char* path : {"/open-not", "/open/../open-not", "/open/link"}) {
    EXPECT_THAT(Fault(absl::StrCat("name=${f:", directory_, path, ":k}")),
                HasSubstr("allowed.paths"));
  }
  EXPECT_THAT(Fault("name=${file:" + outside + ":k}"), HasSubstr("no config provider"));
  EXPECT_THAT(Fault("name=${e:HOME}"), HasSubstr("allowlist.pattern"));
  EXPECT_THAT(Fault("name=${HOME}"), HasSubstr("allowlist.pattern"));
}

TEST_F(ProvidersTest, OfflineNeedsNoSecretAndNoBroker) {
  sources_ = {.offline = true};
  const Settings settings = Load(
      "database.password=${file:/absent:p}\ndatabase.port=${env:ABSENT}\n"
      "topic.prefix=${env:ABSENT}\nslot.name=${dir:/absent:slot}\n"
      "database.sslpassword=${ABSENT}");
  EXPECT_EQ(settings.masked.at("database.port"), "${env:ABSENT}");
  EXPECT_TRUE(ReviewUnreadKeys(settings).ok());
}

TEST_F(ProvidersTest, ThePrintableConfigHoldsNoSecret) {
  Export("APP_USER", "hunter2");
  UseWorker("producer.sasl.jaas.config=M required password=\"hunter2\";\nsasl.jaas.config=hunter2");
  const Settings settings = Load(
      "database.password=hunter2\ndatabase.user=${env:APP_USER}\ndatabase.pasword=hunter2\n"
      "database.sslpassword=hunter2\nproducer.override.ssl.keystore.key=hunter2\nhunter2\n"
      "column.mask.hash.SHA-256.with.salt.hunter2=a.b.c\nvalue.converter.url=http://u:hunter2@r");
  EXPECT_EQ(settings.masked.at("database.hostname"), "db");
  EXPECT_THAT(testing::PrintToString(settings.masked), Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace walpost

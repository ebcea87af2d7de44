#include "walpost/config/posted.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

const Properties kStored = {{"database.hostname", "db"},
                            {"database.password", "db secret"},
                            {"database.sslmode", "verify-full"},
                            {"producer.override.bootstrap.servers", "kafka:9092"},
                            {"producer.override.sasl.jaas.config", "kafka secret"}};

absl::StatusOr<Properties> PutBack(Properties changes) {
  changes.merge(MaskSecrets(kStored));
  std::erase_if(changes, [](const auto& entry) { return entry.second.empty(); });
  return RestoreSecrets(changes, kStored);
}

TEST(RestoreSecretsTest, PutsThemBackForTheSameDestination) {
  EXPECT_EQ(PutBack({}).value(), kStored);
  EXPECT_EQ(PutBack({{"table.include.list", "t"}}).value().at("database.password"), "db secret");
}

TEST(RestoreSecretsTest, AnotherDestinationNeedsItsSecretAgain) {
  const auto needs = [](const std::string& secret, const Properties& changes) {
    for (const auto& [key, value] : changes) {
      EXPECT_THAT(std::string(PutBack({{key, value}}).status().message()),
                  testing::StartsWith(absl::StrCat("`", secret, "`: is masked, but `", key)));
      EXPECT_TRUE(PutBack({{key, value}, {secret, "again"}}).ok()) << key;
    }
  };
  needs("database.password", {{"database.hostname", "other"},
                              {"database.port", "1"},
                              {"database.sslmode", ""},
                              {"database.sslrootcert", "other.pem"}});
  needs("producer.override.sasl.jaas.config",
        {{"producer.override.bootstrap.servers", "other:9092"},
         {"producer.override.security.protocol", "SASL_PLAINTEXT"},
         {"producer.override.sasl.mechanism", "PLAIN"},
         {"producer.override.ssl.truststore.location", "other.pem"},
         {"producer.override.sasl.oauthbearer.token.endpoint.url", "http://other"}});
}

TEST(InheritedSecretsTest, TheWorkersLoginGoesOnlyToItsOwnBrokers) {
  Properties connector = kStored;
  EXPECT_TRUE(CheckInheritedSecrets(kStored, connector).ok());
  connector["producer.override.bootstrap.servers"] = "other:9092";
  EXPECT_FALSE(CheckInheritedSecrets(kStored, connector).ok());
  connector["producer.override.sasl.jaas.config"] = "its own";
  EXPECT_TRUE(CheckInheritedSecrets(kStored, connector).ok());
}

TEST(InheritedSecretsTest, ARegistryIsAnotherDestinationOnlyForItsOwnSecrets) {
  Properties operators = kStored;
  Properties connector = kStored;
  connector["value.converter.schema.registry.url"] = "http://registry";
  EXPECT_TRUE(CheckInheritedSecrets(operators, connector).ok());
  operators["value.converter.basic.auth.user.info"] = "user:secret";
  connector["value.converter.basic.auth.user.info"] = "user:secret";
  EXPECT_FALSE(CheckInheritedSecrets(operators, connector).ok());
}

TEST(InheritedSecretsTest, AClientSecretGoesToNoEndpointThatAnotherLoginModuleNames) {
  Properties operators = kStored;
  operators["producer.override.sasl.oauthbearer.client.credentials.client.secret"] = "secret";
  Properties connector = operators;
  connector["producer.override.sasl.jaas.config"] = "M required oauth.token.endpoint.uri=other;";
  EXPECT_FALSE(CheckInheritedSecrets(operators, connector).ok());
}

TEST(PostedTest, ALoginInAMaskedUrlDoesNotFollowANewProxy) {
  const Properties stored = {{"key.converter.schema.registry.url", "http://app:pw@registry"}};
  Properties posted = {{"key.converter.schema.registry.url", "********"}};
  EXPECT_EQ(RestoreSecrets(posted, stored).value_or(Properties()), stored);
  posted["key.converter.proxy.host"] = "elsewhere";
  EXPECT_FALSE(RestoreSecrets(posted, stored).ok());
}

}  // namespace
}  // namespace walpost

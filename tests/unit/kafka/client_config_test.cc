#include "walpost/kafka/client_config.h"

#include "tests/unit/config/config_files.h"

namespace walpost {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::Pair;

// Stores that hold real keys are tried against a real broker, in
// tests/system/relay/test_security.py.
class ClientConfigTest : public ConfigFilesTest {
 protected:
  static constexpr KafkaLibrary kNew = {.version = 0x020800FF, .has_oidc = true};
  static constexpr KafkaLibrary kOld = {.version = 0x020002FF};

  static Properties Mapped(const Properties& java) {
    const absl::StatusOr<Properties> out = ToLibrdkafka({.client = java}, kNew);
    EXPECT_EQ(out.status(), absl::OkStatus());
    return out.value_or(Properties());
  }

  static std::string Refusal(const Properties& java, const KafkaLibrary& library = kNew) {
    const absl::Status status = ToLibrdkafka({.client = java}, library).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
    return status.ToString();
  }

  static Properties Tls(Properties java) {
    java["security.protocol"] = "SSL";
    return java;
  }

  static Properties Sasl(const std::string& mechanism, const std::string& jaas,
                         Properties java = {}) {
    java.insert({{"security.protocol", "sasl_plaintext"},
                 {"sasl.mechanism", mechanism},
                 {"sasl.jaas.config", jaas}});
    return java;
  }
};

TEST_F(ClientConfigTest, PlaintextLeavesTheOtherLayersAlone) {
  EXPECT_EQ(Mapped({{"bootstrap.servers", "one:9092"}, {"ssl.keystore.location", "/absent"}}),
            (Properties{{"bootstrap.servers", "one:9092"},
                        {"client.id", "walpost"},
                        {"security.protocol", "plaintext"}}));
}

TEST_F(ClientConfigTest, ChecksHostNamesUnlessSwitchedOff) {
  const std::string key = "ssl.endpoint.identification.algorithm";
  EXPECT_THAT(Mapped(Tls({})), Contains(Pair(key, "https")));
  EXPECT_THAT(Mapped(Tls({{key, "HTTPS"}})), Contains(Pair(key, "https")));
  EXPECT_THAT(Mapped(Tls({{key, ""}})), Contains(Pair(key, "none")));
}

TEST_F(ClientConfigTest, RestoresTheLinesOfInlinePem) {
  EXPECT_THAT(Mapped(Tls({{"ssl.truststore.certificates",
                           "-----BEGIN CERTIFICATE----- AA BB -----END CERTIFICATE-----"}})),
              Contains(Pair("ssl.ca.pem",
                            "-----BEGIN CERTIFICATE-----\nAABB\n-----END CERTIFICATE-----\n")));
}

TEST_F(ClientConfigTest, RefusesTlsSettingsThatItCannotApply) {
  const Properties cases = {{"ssl.cipher.suites", "TLS_AES_256_GCM_SHA384"},
                            {"ssl.enabled.protocols", "TLSv1.3"},
                            {"ssl.engine.factory.class", "com.example.Engine"},
                            {"ssl.truststore.locaton", "/ca.pem"},
                            {"ssl.truststore.location", Write("junk", "hunter2")},
                            {"ssl.truststore.certificates", "hunter2"},
                            {"ssl.keystore.key", "hunter2"},
                            {"ssl.keystore.type", "PKCS11"}};
  for (const auto& [key, value] : cases) {
    EXPECT_THAT(Refusal(Tls({{key, value}})), HasSubstr("`" + key + "`"));
  }
}

TEST_F(ClientConfigTest, ReadsJaasQuoting) {
  EXPECT_THAT(Mapped(Sasl("plain", R"(a.PlainLoginModule required
                                      username = 'me' password="a\"b\\; c=d" debug=true ;)")),
              IsSupersetOf({Pair("sasl.mechanism", "PLAIN"), Pair("sasl.username", "me"),
                            Pair("sasl.password", "a\"b\\; c=d")}));
  for (const char* jaas : {"", "a.PlainLoginModule required password=\"hunter2",
                           "a.PlainLoginModule required password=hunter2;",
                           "a.Custom required username=a password=hunter2;",
                           "a.PlainLoginModule required username=a password=b; hunter2"}) {
    EXPECT_THAT(Refusal(Sasl("PLAIN", jaas)), HasSubstr("`sasl.jaas.config`"));
  }
}

TEST_F(ClientConfigTest, SaysWhatTheLinkedLibraryLacks) {
  const Properties scram =
      Sasl("SCRAM-SHA-512", "a.ScramLoginModule required username=a password=hunter2;");
  EXPECT_THAT(Mapped(scram), Contains(Pair("sasl.mechanism", "SCRAM-SHA-512")));
  EXPECT_THAT(Refusal(scram, kOld), AllOf(HasSubstr("2.6.1"), HasSubstr("2.0.2")));

  const Properties oauth =
      Sasl("OAUTHBEARER", "M required clientId=a clientSecret=hunter2 extension_pool=p;",
           {{"sasl.oauthbearer.token.endpoint.url", "https://login/token"}});
  EXPECT_THAT(Mapped(oauth), IsSupersetOf({Pair("sasl.oauthbearer.method", "oidc"),
                                           Pair("sasl.oauthbearer.client.secret", "hunter2"),
                                           Pair("sasl.oauthbearer.extensions", "pool=p")}));
  EXPECT_THAT(Refusal(oauth, kOld), HasSubstr("libcurl"));
}

TEST_F(ClientConfigTest, RefusesKerberosAndCloudIam) {
  EXPECT_THAT(Refusal({{"security.protocol", "SASL_SSL"}}), HasSubstr("GSSAPI"));
  EXPECT_THAT(Refusal(Sasl("AWS_MSK_IAM", "M required;")), HasSubstr("AWS_MSK_IAM"));
  EXPECT_THAT(Refusal(Sasl("OAUTHBEARER", "M required;",
                           {{"sasl.login.callback.handler.class", "a.IamHandler"}})),
              HasSubstr("cloud IAM"));
}

}  // namespace
}  // namespace walpost

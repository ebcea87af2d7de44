#include "walpost/kafka/client_config.h"

#include "tests/unit/config/config_files.h"
#include "walpost/config/credentials.h"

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
  static constexpr KafkaLibrary kNew = {.version = 0x020800FF};
  static constexpr KafkaLibrary kOld = {.version = 0x020002FF};

  static KafkaLogin Login(const Properties& java) {
    const absl::StatusOr<KafkaLogin> out = ToLibrdkafka({.client = java}, kOld);
    EXPECT_EQ(out.status(), absl::OkStatus());
    return out.value_or(KafkaLogin());
  }

  static Properties Mapped(const Properties& java) {
    return ToLibrdkafka({.client = java}, kNew).value().properties;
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

TEST_F(ClientConfigTest, RefusesEveryTruncationOfAJksStore) {
  using std::string_literals::operator""s;
  const std::string store =
      "\xFE\xED\xFE\xED\0\0\0\2\0\0\0\1\0\0\0\2\0\1a12345678\0\5X.509\0\0\0\3abc"s +
      std::string(20, 'x');
  const auto trusting = [&](const std::string& bytes) {
    return Tls({{"ssl.truststore.location", Write("store", bytes)}});
  };
  EXPECT_THAT(Mapped(trusting(store)), Contains(Pair("ssl.ca.pem", HasSubstr("\nYWJj\n"))));
  for (size_t size = 4; size < store.size(); ++size)
    EXPECT_THAT(Refusal(trusting(store.substr(0, size))), HasSubstr("damaged"));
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
}

TEST_F(ClientConfigTest, EveryTokenLoginWorksWithTheOldestLibrary) {
  const std::string handler = "sasl.login.callback.handler.class";
  const Properties oauth =
      Sasl("OAUTHBEARER", "M required clientId=a clientSecret=hunter2 extension_pool=p;",
           {{"sasl.oauthbearer.token.endpoint.url", "http://127.0.0.1:1/token"}});
  EXPECT_EQ(Login(oauth).extensions, (Properties{{"pool", "p"}}));
  for (const Properties& java :
       {oauth, Sasl("OAUTHBEARER", "M required oauth.access.token=hunter2;"),
        Sasl("aws_msk_iam", "M required awsRoleArn=r awsDebugCreds=true;",
             {{"sasl.client.callback.handler.class", "a.IAMClientCallbackHandler"}}),
        Sasl("OAUTHBEARER", "M required;", {{handler, "a.IAMOAuthBearerLoginCallbackHandler"}}),
        Sasl("OAUTHBEARER", "M required;", {{handler, "a.GcpLoginCallbackHandler"}}),
        Sasl("OAUTHBEARER", "", {{"bootstrap.servers", "ns.servicebus.windows.net:9093"}})}) {
    const KafkaLogin login = Login(java);
    EXPECT_THAT(login.properties, Contains(Pair("sasl.mechanism", "OAUTHBEARER")));
    EXPECT_TRUE(login.fetch_token);
  }
  EXPECT_THAT(Refusal(Sasl("OAUTHBEARER", "M required;")), HasSubstr("token.endpoint.url"));
  EXPECT_THAT(Refusal(Sasl("OAUTHBEARER", "M required;", {{handler, "a.Own"}})),
              HasSubstr("Java class"));
  EXPECT_THAT(Refusal(Sasl("AWS_MSK_IAM", "M required awsRoleARN=hunter2;")),
              HasSubstr("`awsRoleARN`"));
}

TEST_F(ClientConfigTest, MapsKerberosWithoutKinit) {
  const KafkaLogin login = Login(
      Sasl("GSSAPI", R"(M required useKeyTab=true storeKey=true keyTab="/k" principal="p@R";)",
           {{"sasl.kerberos.service.name", "kafka"}}));
  EXPECT_EQ(login.kerberos, (KerberosIdentity{"p@R", "/k", ""}));
  EXPECT_THAT(login.properties, Contains(Pair("sasl.kerberos.min.time.before.relogin", "0")));
  EXPECT_THAT(Refusal({{"security.protocol", "SASL_SSL"}}), HasSubstr("GSSAPI, the default"));
}

TEST_F(ClientConfigTest, APostedConfigSendsTheProcessesIdentityOnlyWhereItIsAllowed) {
  const auto limits = std::make_shared<IdentityLimits>();
  limits->allowance.identity_hosts = {*Regex::Compile(R"(good\..*)")};
  limits->allowance.paths = {directory_};
  const auto post = [&](Properties java, const std::string& brokers) {
    java["bootstrap.servers"] = brokers;
    return ToLibrdkafka({.client = java, .identity_limits = limits}).status().ToString();
  };
  const std::string handler = "sasl.login.callback.handler.class";
  for (const Properties& java :
       {Sasl("AWS_MSK_IAM", ""), Sasl("OAUTHBEARER", "", {{handler, "a.GcpLoginCallbackHandler"}}),
        Sasl("OAUTHBEARER", ""), Sasl("GSSAPI", "M required serviceName=kafka;"),
        Sasl("OAUTHBEARER", "",
             {{"sasl.oauthbearer.token.endpoint.url", "file://" + directory_ + "/t"}})}) {
    const std::string good = "good.servicebus.windows.net:9093";
    EXPECT_EQ(post(java, good), "OK");
    EXPECT_THAT(post(java, good + ",other:1"), HasSubstr("--allow-identity 'other'"));
    EXPECT_THAT(post(java, good + " other:1"), HasSubstr("HOST:PORT"));
    EXPECT_THAT(post(java, good + ".other"), HasSubstr("HOST:PORT"));
  }
  const Properties file = Sasl("OAUTHBEARER", "M required oauth.access.token.location=/elsewhere;");
  EXPECT_EQ(post(Sasl("OAUTHBEARER", "M required oauth.access.token=its-own;"), "other:1"), "OK");
  limits->brokers_are_operators = true;
  EXPECT_EQ(post(Sasl("AWS_MSK_IAM", ""), "other:1"), "OK");
  EXPECT_THAT(post(file, "other:1"), HasSubstr("--allow-path"));
  limits->kafka_login_is_operators = true;
  EXPECT_EQ(post(file, "other:1"), "OK");
}

}  // namespace
}  // namespace walpost

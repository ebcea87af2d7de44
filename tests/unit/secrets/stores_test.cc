// The real Vault and API server are met in tests/system/relay/test_secret_stores.py.
#include "walpost/secrets/stores.h"

#include <string>

#include "tests/unit/secrets/secrets_fixture.h"
#include "walpost/config/credentials.h"
#include "walpost/config/posted.h"

namespace walpost {
namespace {

class StoresTest : public SecretsFixture {
 protected:
  void Declare(const std::string& class_name, const Properties& parameters = {}) {
    std::string worker =
        "config.providers=store\nconfig.providers.store.class=" + class_name + "\n";
    for (const auto& [key, value] : parameters)
      absl::StrAppend(&worker, "config.providers.store.param.", key, "=", value, "\n");
    UseWorker(worker);
  }
  void DeclareLenses(Properties parameters = {{"vault.token", "hunter2"}}) {
    parameters["vault.addr"] = server_.Url();
    Declare("io.lenses.connect.secrets.providers.VaultSecretProvider", parameters);
  }
  void DeclareKubernetes(const std::string& kind) {
    Declare("io.strimzi.kafka.Kubernetes" + kind + "ConfigProvider");
    Export("KUBERNETES_MASTER", server_.Url());
    Export("KUBERNETES_NAMESPACE", "own");
    Export("KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN", Write("token", "hunter2\n"));
  }
  void DeclareSecretsManager() {
    Declare("com.amazonaws.kafka.config.providers.SecretsManagerConfigProvider",
            {{"region", "eu-west-1"}});
    Export("AWS_ACCESS_KEY_ID", "AKIDFAKE");
    Export("AWS_SECRET_ACCESS_KEY", "hunter2");
  }

  absl::StatusOr<Settings> LoadWith(const std::string& lines) {
    sources_.connector_path = Write("connector", kLeastConnector + lines);
    return LoadSettings(sources_, RealSecretStores(clock_));
  }
  absl::Status StatusOf(const std::string& reference) {
    return LoadWith("database.password=${store:" + reference + "}").status();
  }
  std::string Resolved(const std::string& reference) {
    absl::StatusOr<Settings> settings = LoadWith("database.password=${store:" + reference + "}");
    return settings.ok() ? settings->database.connection["password"] : settings.status().ToString();
  }
};

TEST_F(StoresTest, ReadsVaultPathsAsPeopleWriteThem) {
  DeclareLenses();
  Serve([](const httplib::Request& in, httplib::Response& out) {
    out.status =
        in.path == "/v1/secret/data/app" && in.get_header_value("X-Vault-Token") == "hunter2" ? 200
                                                                                              : 404;
    out.body = R"({"data": {"data": {"password": "one", "base64_key": "dHdv", "port": 5}}})";
  });
  for (const char* reference :
       {"secret/app:password", "/secret/data/app:password", "secret/data/app#password"})
    EXPECT_EQ(Resolved(reference), "one");
  EXPECT_EQ(Resolved("secret/app:base64_key"), "two");
  EXPECT_EQ(Resolved("secret/app:port"), "5");
  ExpectFault(StatusOf("secret/app:other"), walpost::Fault::kFatal, "no key other");
  ExpectFault(StatusOf("secret/app"), walpost::Fault::kFatal, "name one of the secret's keys");
  ExpectFault(StatusOf("secret/other:password"), walpost::Fault::kFatal, "no secret there");
  ExpectFault(StatusOf("secret/x/../app:password"), walpost::Fault::kFatal, ". or ..");
}

TEST_F(StoresTest, LogsInToVaultOnceForSeveralSecrets) {
  Declare("com.github.jcustenborder.kafka.config.vault.VaultConfigProvider",
          {{"vault.address", server_.Url("/")},
           {"vault.login.by", "AppRole"},
           {"vault.role.id", "role"},
           {"vault.secret.id", "${env:SECRET_ID}"},
           {"vault.prefix", "teams/a"}});
  Export("SECRET_ID", "hunter2");
  Answer(200,
         R"({"auth": {"client_token": "t", "lease_duration": 600}, "data": {"data": {"k": "v"}}})");
  EXPECT_EQ(Resolved("one:k"), "v");
  EXPECT_EQ(Resolved("teams/a/two:k"), "v");
  const std::vector<httplib::Request> requests = TakeRequests();
  ASSERT_EQ(requests.size(), 3U);
  EXPECT_EQ(requests[0].path + requests[0].body,
            R"(/v1/auth/approle/login{"role_id":"role","secret_id":"hunter2"})");
  EXPECT_EQ(requests[1].path + requests[2].path, "/v1/teams/a/data/one/v1/teams/a/data/two");
  EXPECT_EQ(requests[2].get_header_value("X-Vault-Token"), "t");
}

TEST_F(StoresTest, AUserAndItsPasswordComeFromOneLease) {
  DeclareLenses({{"vault.token", "t"}, {"vault.engine.version", "1"}});
  Serve([count = 0](const httplib::Request&, httplib::Response& out) mutable {
    ++count;
    out.body = absl::StrCat(R"({"lease_id": "l", "lease_duration": 3600, "data": {"u": "u)", count,
                            R"(", "p": "p)", count, R"("}})");
  });
  const absl::StatusOr<Settings> settings = LoadWith(
      "database.user=${store:database/creds/r:u}\ndatabase.password=${store:database/creds/r:p}");
  ASSERT_EQ(settings.status(), absl::OkStatus());
  EXPECT_EQ(settings->credentials->Read("database.", clock_).values,
            (Properties{{"user", "u1"}, {"password", "p1"}}));
  clock_.shift_seconds += 61;
  EXPECT_EQ(settings->credentials->Read("database.", clock_).values,
            (Properties{{"user", "u2"}, {"password", "p2"}}));

  Answer(503, "");
  const Credentials::Reading reading = settings->credentials->Read("database.", clock_);
  EXPECT_EQ(reading.values.at("password"), "p2");
  ExpectFault(reading.fault, walpost::Fault::kNoAnswer, "sealed");
}

TEST_F(StoresTest, ReadsKubernetesObjects) {
  DeclareKubernetes("Secret");
  Answer(200, R"({"kind": "Secret", "data": {"a.crt": "b25l", "b.crt": "dHdv", "store": "AAE="}})");
  EXPECT_EQ(Resolved("app/db:a.crt"), "one");
  const httplib::Request request = TakeOnlyRequest();
  EXPECT_EQ(request.path, "/api/v1/namespaces/app/secrets/db");
  EXPECT_EQ(request.get_header_value("Authorization"), "Bearer hunter2");
  EXPECT_EQ(Resolved("app/db:*.crt"), "one\ntwo");
  ExpectFault(StatusOf("app/db:store"), walpost::Fault::kFatal, "not text");
  ExpectFault(StatusOf("app/../db:a"), walpost::Fault::kFatal, "NAMESPACE/NAME");

  DeclareKubernetes("ConfigMap");
  TakeRequests();
  Answer(200, R"({"kind": "ConfigMap", "data": {"only": "b25l"}})");
  EXPECT_EQ(Resolved("settings"), "b25l");
  EXPECT_EQ(TakeOnlyRequest().path, "/api/v1/namespaces/own/configmaps/settings");
}

TEST_F(StoresTest, ReadsSecretsManager) {
  DeclareSecretsManager();
  Answer(200, R"({"SecretString": "{\"password\": \"one\"}"})");
  EXPECT_EQ(Resolved("arn%3Aaws%3Asecretsmanager%3Aus-east-2%3A1%3Asecret%3Adb:password?ttl=5"),
            "one");
  const httplib::Request request = TakeOnlyRequest();
  EXPECT_EQ(request.body, R"({"SecretId":"arn:aws:secretsmanager:us-east-2:1:secret:db"})");
  EXPECT_THAT(request.get_header_value("Authorization"),
              testing::HasSubstr("/us-east-2/secretsmanager/"));
  Answer(200, R"({"SecretString": "plain"})");
  EXPECT_EQ(Resolved("db"), "plain");
  Answer(400, R"({"__type": "ThrottlingException"})");
  ExpectFault(StatusOf("db"), walpost::Fault::kNoAnswer, "ThrottlingException");
  Answer(400, R"({"__type": "a#ResourceNotFoundException"})");
  ExpectFault(StatusOf("db"), walpost::Fault::kFatal, "400, ResourceNotFoundException");
}

TEST_F(StoresTest, BadRepliesGiveErrorsWithoutSecrets) {
  const auto load = [&] { return StatusOf("app/db:password"); };
  DeclareLenses();
  ExpectBadRepliesHandled(load);
  DeclareLenses({{"vault.auth.method", "userpass"}, {"username", "u"}, {"password", "hunter2"}});
  ExpectBadRepliesHandled(load);
  DeclareKubernetes("Secret");
  ExpectBadRepliesHandled(load);
  DeclareSecretsManager();
  ExpectBadRepliesHandled(load);
}

TEST_F(StoresTest, OfflineAsksNoStore) {
  DeclareLenses();
  sources_.offline = true;
  EXPECT_EQ(StatusOf("secret/app:password"), absl::OkStatus());
  EXPECT_TRUE(TakeRequests().empty());
}

TEST_F(StoresTest, APostedConfigReadsOnlyAllowedSecrets) {
  DeclareLenses();
  Answer(200, R"({"data": {"data": {"k": "v"}}})");
  const auto check = [&](const std::string& path) {
    sources_.posted = {{"database.password", "${store:" + path + ":k}"}};
    return CheckReferences(sources_, RealSecretStores(clock_)).status();
  };
  ExpectFault(check("secret/app/db"), walpost::Fault::kFatal,
              "--allow-secret 'store:secret/app/db'");
  sources_.allowance.secrets = {*Regex::Compile("store:secret/app/.*")};
  ExpectFault(check("secret/other"), walpost::Fault::kFatal, "--allow-secret");
  ExpectFault(check("secret/app/../other"), walpost::Fault::kFatal, ". or ..");
  EXPECT_TRUE(TakeRequests().empty());
  EXPECT_EQ(check("secret/app/%2e%2e/other?x"), absl::OkStatus());
  EXPECT_EQ(TakeOnlyRequest().target, "/v1/secret/data/app/%252e%252e/other%3Fx");
}

}  // namespace
}  // namespace walpost

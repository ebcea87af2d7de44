// A service account's signature is checked in tests/system/relay/test_cloud_logins.py.
#include "walpost/secrets/cloud_tokens.h"

#include <string>

#include "absl/strings/escaping.h"
#include "tests/unit/secrets/secrets_fixture.h"

namespace walpost {
namespace {

using CloudTokensTest = SecretsFixture;

constexpr char kTokenReply[] = R"({"access_token": "access", "expires_in": 600})";

TEST_F(CloudTokensTest, WrapsGooglesAccessToken) {
  ExpectFault(FetchGoogleKafkaToken(clock_).status(), walpost::Fault::kFatal, "GCE_METADATA_HOST");
  Export("GCE_METADATA_HOST", server_.Url().substr(sizeof "http:/"));
  Serve([](const httplib::Request& in, httplib::Response& out) {
    EXPECT_EQ(in.get_header_value("Metadata-Flavor"), "Google");
    out.body = absl::EndsWith(in.path, "/email") ? "relay@example" : kTokenReply;
  });
  const std::string token = FetchGoogleKafkaToken(clock_).value().value;
  EXPECT_THAT(token,
              testing::StartsWith(
                  absl::WebSafeBase64Escape(R"({"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"})") + "."));
  EXPECT_THAT(token, testing::EndsWith(".YWNjZXNz"));
  const JsonValue claims = JwtClaims(token).value_or(JsonValue());
  EXPECT_EQ(claims.Text("sub") + " " + claims.Text("scope"), "relay@example kafka");
  EXPECT_EQ(std::stoll(claims.Text("exp")) - std::stoll(claims.Text("iat")), 600);
  ExpectBadRepliesHandled([&] { return FetchGoogleKafkaToken(clock_).status(); });
}

TEST_F(CloudTokensTest, NamesWhatIsWrongWithGooglesFile) {
  Answer(200, kTokenReply);
  const Properties cases = {
      {R"("type": "external_account")", "external accounts"},
      {R"("type": "service_account", "private_key": "hunter2")", "private_key"},
      {R"("type": "authorized_user")", "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL"},
      {"hunter2", "line 1"}};
  for (const auto& [members, words] : cases) {
    Export("GOOGLE_APPLICATION_CREDENTIALS",
           Write("key", R"({"token_uri": ")" + server_.Url() + "\", " + members + "}"));
    ExpectFault(FetchGoogleKafkaToken(clock_).status(), walpost::Fault::kFatal, words);
  }
}

TEST_F(CloudTokensTest, AsksEntraInEachWay) {
  const auto ask = [&] {
    EXPECT_EQ(FetchAzureToken("https://ns", clock_).value().value, "access");
    const httplib::Request request = TakeOnlyRequest();
    return request.target + " " + request.body;
  };
  ExpectFault(FetchAzureToken("https://ns", clock_).status(), walpost::Fault::kFatal,
              "no Azure credentials");
  Answer(200, kTokenReply);
  Export("AZURE_POD_IDENTITY_AUTHORITY_HOST", server_.Url());
  EXPECT_EQ(ask(),
            "/metadata/identity/oauth2/token?api-version=2018-02-01&resource=https%3A%2F%2Fns ");
  Export("AZURE_CLIENT_ID", "c");
  Export("IDENTITY_ENDPOINT", server_.Url("/msi"));
  EXPECT_EQ(ask(), "/msi?api-version=2019-08-01&resource=https%3A%2F%2Fns&client_id=c ");
  const std::string start =
      "/t/oauth2/v2.0/token "
      "grant_type=client_credentials&client_id=c&scope=https%3A%2F%2Fns%2F.default";
  Export("AZURE_TENANT_ID", "t");
  Export("AZURE_FEDERATED_TOKEN_FILE", Write("token", "a.b.c"));
  EXPECT_THAT(ask(), testing::AllOf(testing::StartsWith(start),
                                    testing::EndsWith("jwt-bearer&client_assertion=a.b.c")));
  Export("AZURE_CLIENT_SECRET", "hunter2");
  EXPECT_EQ(ask(), start + "&client_secret=hunter2");
  ExpectBadRepliesHandled([&] { return FetchAzureToken("https://ns", clock_).status(); });
}

}  // namespace
}  // namespace walpost

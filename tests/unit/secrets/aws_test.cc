#include <string>

#include "absl/strings/escaping.h"
#include "tests/unit/secrets/secrets_fixture.h"
#include "walpost/secrets/aws_credentials.h"
#include "walpost/secrets/aws_signer.h"

namespace walpost {
namespace {

// The expected values are those of botocore 1.45.11 and aws-msk-iam-sasl-signer-python 1.0.2.
AwsSigning FixedSigning(const std::string& session_token) {
  return {{"AKIDFAKE", "fake-secret", session_token},
          "eu-west-1",
          absl::FromCivil(absl::CivilSecond(2026, 3, 4, 5, 6, 7), absl::UTCTimeZone())};
}

std::string FixedQuery(const std::string& service) {
  return "&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIDFAKE%2F20260304%2Feu-west-1%2F" +
         service +
         "%2Faws4_request&X-Amz-Date=20260304T050607Z&X-Amz-Expires=900&X-Amz-SignedHeaders=host";
}

TEST(AwsSignerTest, RdsTokensEqualBotocores) {
  const std::string start =
      "db.example:5432/?Action=connect&DBUser=r%C3%A9lay%20%401" + FixedQuery("rds-db");
  EXPECT_EQ(
      RdsToken("db.example:5432", "rélay @1", absl::Minutes(15), FixedSigning("")),
      start + "&X-Amz-Signature=bd541ba1ee5a096bab6fdd15f2e13195797489c46389280dcf0ce37cea4b8012");
  EXPECT_EQ(
      RdsToken("db.example:5432", "rélay @1", absl::Minutes(15), FixedSigning("se/ss+ion=")),
      start +
          "&X-Amz-Security-Token=se%2Fss%2Bion%3D"
          "&X-Amz-Signature=3e8dd4ee7203e15c1115b5a64e88bfdbc1bcfbfe4241f2702a74074171bf9412");
}

TEST(AwsSignerTest, MskTokensEqualTheSignersButForTheirUserAgent) {
  const std::string token = MskToken(FixedSigning("se/ss+ion="));
  std::string url;
  ASSERT_TRUE(absl::WebSafeBase64Unescape(token, &url));
  EXPECT_EQ(token.find('='), std::string::npos);
  EXPECT_EQ(url,
            "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect" +
                FixedQuery("kafka-cluster") +
                "&X-Amz-Security-Token=se%2Fss%2Bion%3D"
                "&X-Amz-Signature=e2dff13d11b0890dbfce2aef717e3f2c7e8bb834e19a13a1f89d4c86106eacea"
                "&User-Agent=walpost%2F" WALPOST_VERSION);
}

TEST(AwsSignerTest, RequestsAreSignedAsBotocoreSignsThem) {
  WebRequest request = {.method = "POST",
                        .url = "http://127.0.0.1:4566",
                        .headers = {{"x-amz-target", "secretsmanager.GetSecretValue"},
                                    {"content-type", "application/x-amz-json-1.1"}},
                        .body = R"({"SecretId":"db"})"};
  ASSERT_EQ(SignAwsRequest(request, "secretsmanager", FixedSigning("se/ss+ion=")),
            absl::OkStatus());
  EXPECT_EQ(request.headers.back().second,
            "AWS4-HMAC-SHA256 Credential=AKIDFAKE/20260304/eu-west-1/secretsmanager/aws4_request, "
            "SignedHeaders=content-type;host;x-amz-date;x-amz-security-token;x-amz-target, "
            "Signature=0c682d7335a060c137776ebc8b2fe3bb8f8271acb7a7a36730931ed8ccce5783");
}

class AwsCredentialsTest : public SecretsFixture {
 protected:
  static constexpr char kFromSts[] =
      "<R><Credentials><AccessKeyId>STS</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
      "<SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00.5Z</Expiration></"
      "Credentials></R>";
  static constexpr char kFromAgent[] =
      R"({"AccessKeyId": "AGENT", "SecretAccessKey": "s", "Token": "t", "Expiration": "2099-01-01T00:00:00Z"})";

  absl::Status Find(const AwsIdentity& identity = {}) {
    return PrepareAwsSigning(identity, "eu-west-1", "", clock_).status();
  }
  std::string KeyId(const AwsIdentity& identity = {}) {
    const absl::StatusOr<AwsSigning> signing = PrepareAwsSigning(identity, "eu-west-1", "", clock_);
    return signing.ok() ? signing->keys.id : signing.status().ToString();
  }
};

TEST_F(AwsCredentialsTest, AsksNoAddressThatTheEnvironmentDoesNotName) {
  ExpectFault(Find(), walpost::Fault::kFatal, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
  Export("AWS_EC2_METADATA_SERVICE_ENDPOINT", server_.Url());
  Export("AWS_EC2_METADATA_DISABLED", "TRUE");
  ExpectFault(Find(), walpost::Fault::kFatal, "no AWS credentials");
  Export("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/id");
  ExpectFault(Find(), walpost::Fault::kFatal, "AWS_CONTAINER_SERVICE_ENDPOINT");
  EXPECT_TRUE(TakeRequests().empty());
}

TEST_F(AwsCredentialsTest, EachSourceWinsOverThoseAfterIt) {
  Serve([](const httplib::Request& in, httplib::Response& out) {
    out.body = in.method == "PUT"             ? "session"
               : absl::EndsWith(in.path, "/") ? "role\n"
                                              : kFromAgent;
  });
  Export("AWS_EC2_METADATA_SERVICE_ENDPOINT", server_.Url());
  EXPECT_EQ(KeyId(), "AGENT");
  const httplib::Request last = TakeRequests().at(2);
  EXPECT_EQ(last.path, "/latest/meta-data/iam/security-credentials/role");
  EXPECT_EQ(last.get_header_value("X-aws-ec2-metadata-token"), "session");

  Export("AWS_CONTAINER_CREDENTIALS_FULL_URI", server_.Url("/pod"));
  Export("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Write("pod", "pod token\n"));
  EXPECT_EQ(KeyId() + KeyId(), "AGENTAGENT");
  EXPECT_EQ(TakeOnlyRequest().get_header_value("Authorization"), "pod token");

  Export("AWS_SHARED_CREDENTIALS_FILE",
         Write("keys",
               "[other]\naws_access_key_id=NO\n[default]\r\naws_access_key_id = FILE # "
               "ours\r\naws_secret_access_key=s\n"));
  EXPECT_EQ(KeyId(), "FILE");

  Answer(200, kFromSts);
  Export("AWS_ROLE_ARN", "arn:role");
  Export("AWS_WEB_IDENTITY_TOKEN_FILE", Write("web", "a.b.c"));
  EXPECT_EQ(KeyId(), "STS");
  EXPECT_EQ(TakeOnlyRequest().body,
            "Action=AssumeRoleWithWebIdentity&WebIdentityToken=a.b.c&Version=2011-06-15"
            "&RoleArn=arn%3Arole&RoleSessionName=walpost");

  Export("AWS_ACCESS_KEY_ID", "VARIABLE");
  Export("AWS_SECRET_ACCESS_KEY", "s");
  EXPECT_EQ(KeyId(), "VARIABLE");
  EXPECT_EQ(KeyId({.profile = "default"}), "FILE");
}

TEST_F(AwsCredentialsTest, AssumesTheRolesOfProfilesAndConfigs) {
  Export("AWS_CONFIG_FILE", Write("config", R"(
      [profile base]
      aws_access_key_id = BASE
      aws_secret_access_key = hunter2
      [profile relay]
      role_arn = arn:first
      source_profile = base
      [profile a]
      source_profile = b
      [profile b]
      source_profile = a
      [profile sso]
      sso_account_id = 1)"));
  Answer(200, kFromSts);
  EXPECT_EQ(KeyId({.profile = "relay",
                   .role_arn = "arn:second",
                   .external_id = "x",
                   .sts_region = "us-east-2"}),
            "STS");
  const std::vector<httplib::Request> requests = TakeRequests();
  ASSERT_EQ(requests.size(), 2U);
  EXPECT_THAT(requests[0].get_header_value("Authorization"),
              testing::ContainsRegex("=BASE/.*/eu-west-1/sts/"));
  EXPECT_THAT(requests[1].get_header_value("Authorization"),
              testing::ContainsRegex("=STS/.*/us-east-2/sts/"));
  EXPECT_THAT(requests[1].body, testing::ContainsRegex("ExternalId=x.*arn%3Asecond"));
  ExpectFault(Find({.profile = "a"}), walpost::Fault::kFatal, "loop");
  ExpectFault(Find({.profile = "sso"}), walpost::Fault::kFatal, "single sign-on");
  ExpectFault(Find({.profile = "absent"}), walpost::Fault::kFatal, "neither");
  ExpectFault(Find({.profile = "base", .role_arn = "r", .sts_region = "s3"}),
              walpost::Fault::kFatal, "region");
  ExpectBadRepliesHandled([&] { return Find({.profile = "relay"}); });
}

TEST_F(AwsCredentialsTest, CopesWithABadAgent) {
  Export("AWS_CONTAINER_SERVICE_ENDPOINT", server_.Url());
  Export("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/id");
  ExpectBadRepliesHandled([&] { return Find(); });
}

TEST_F(AwsCredentialsTest, FindsTheRegionInTheHostName) {
  Export("AWS_REGION", "sa-east-1");
  const Properties regions = {{"db.abc.eu-west-1.rds.amazonaws.com", "eu-west-1"},
                              {"my-prod-1.abc.us-gov-west-1.rds.amazonaws.com", "us-gov-west-1"},
                              {"db.abc.rds.cn-north-1.amazonaws.com.cn", "cn-north-1"},
                              {"B-1.c.kafka.US-EAST-2.amazonaws.com:9098,other:9098", "us-east-2"},
                              {"my-prod-1.example", "sa-east-1"}};
  for (const auto& [host, region] : regions)
    EXPECT_EQ(PrepareAwsSigning({.keys = {"id", "s"}}, "", host, clock_).value().region, region);
}

}  // namespace
}  // namespace walpost

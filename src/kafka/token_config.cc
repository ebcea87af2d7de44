// Where OAUTHBEARER tokens come from.
#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/event_hubs.h"
#include "walpost/kafka/sasl_config.h"
#include "walpost/net/java_stores.h"
#include "walpost/secrets/aws_credentials.h"
#include "walpost/secrets/cloud_tokens.h"
#include "walpost/secrets/environment.h"

namespace walpost {
namespace {

constexpr char kHandlerKey[] = "sasl.login.callback.handler.class";
constexpr char kTokenUrlKey[] = "sasl.oauthbearer.token.endpoint.url";

// Empty unless the key names a class.
std::string SimpleClassName(const Options& java, absl::string_view key) {
  const std::string name = java.String(key, "");
  return name.substr(name.rfind('.') + 1);
}

absl::Status UseMskIam(const SaslSettings& sasl, KafkaLogin& out) {
  constexpr char kClientHandlerKey[] = "sasl.client.callback.handler.class";
  const std::string handler = SimpleClassName(sasl.java, kClientHandlerKey);
  if (!handler.empty() && !absl::StartsWith(handler, "IAM"))
    return sasl.java.Invalid(kClientHandlerKey, "must be AWS's IAMClientCallbackHandler");
  RETURN_IF_ERROR(sasl.CheckOwnIdentity());
  const Options aws = sasl.options.Scope("aws");
  const AwsIdentity identity = {
      .profile = aws.String("ProfileName", ""),
      .role_arn = aws.String("RoleArn", ""),
      .session_name = aws.String("RoleSessionName", ""),
      .external_id = aws.String("RoleExternalId", ""),
      .sts_region = aws.String("StsRegion", ""),
      .keys = {aws.String("RoleAccessKeyId", ""), aws.String("RoleSecretAccessKey", ""),
               aws.String("RoleSessionToken", "")}};
  const std::string brokers = sasl.java.String("bootstrap.servers", "");
  out.fetch_token = [identity, brokers](const Clock& clock) -> absl::StatusOr<AccessToken> {
    ASSIGN_OR_RETURN(const AwsSigning signing, PrepareAwsSigning(identity, "", brokers, clock));
    return AccessToken{MskToken(signing),
                       std::min(kMskTokenLifetime, signing.keys.expiry - signing.now)};
  };
  return sasl.RefuseOtherOptions(
      {"awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs", "awsAddDefaultProviders"});
}

absl::Status UseTokenFile(const SaslSettings& sasl, const std::string& path, KafkaLogin& out) {
  RETURN_IF_ERROR(sasl.CheckOwnIdentity(path));
  out.fetch_token = [path](const Clock& clock) -> absl::StatusOr<AccessToken> {
    ASSIGN_OR_RETURN(const std::string token, ReadTokenFile(path));
    return WithOwnLifetime(token, clock);
  };
  return absl::OkStatus();
}

// Each setting has a key of its own since Kafka 4.1, an option in Kafka's login module, and
// Strimzi's name for that.
absl::Status UseClientCredentials(const SaslSettings& sasl, const std::string& url,
                                  const std::string& usual_scope, KafkaLogin& out) {
  const auto read = [&](const char* key, const char* kafka, const char* strimzi) {
    return sasl.java.String(key, sasl.options.String(kafka, sasl.options.String(strimzi, "")));
  };
  constexpr char kIdKey[] = "sasl.oauthbearer.client.credentials.client.id";
  constexpr char kSecretKey[] = "sasl.oauthbearer.client.credentials.client.secret";
  OauthClient client = {.token_url = url,
                        .id = read(kIdKey, "clientId", "oauth.client.id"),
                        .secret = read(kSecretKey, "clientSecret", "oauth.client.secret"),
                        .scope = read("sasl.oauthbearer.scope", "scope", "oauth.scope"),
                        .audience = sasl.options.String("oauth.audience", "")};
  for (const auto& [key, value] : {std::pair<const char*, std::string>(kTokenUrlKey, url),
                                   {kIdKey, client.id},
                                   {kSecretKey, client.secret}}) {
    if (value.empty())
      return sasl.java.Invalid(key, "is required: OAUTHBEARER needs client credentials");
  }
  if (const absl::Status parsed = SplitUrl(url).status(); !parsed.ok())
    return sasl.java.Invalid(kTokenUrlKey, parsed.message());
  if (client.scope.empty()) client.scope = usual_scope;
  ASSIGN_OR_RETURN(const bool encodes,
                   sasl.java.Boolean("sasl.oauthbearer.header.urlencode", false));
  if (encodes) {
    client.id = UrlEncode(client.id);
    client.secret = UrlEncode(client.secret);
  }
  const bool strimzi_tls = !sasl.options.Scope("oauth.ssl.").All().empty();
  const absl::StatusOr<TlsOptions> tls =
      ReadJavaTls(sasl.options.Scope(strimzi_tls ? "oauth." : ""));
  if (!tls.ok()) return sasl.java.Invalid(SaslSettings::kJaasKey, tls.status().message());
  client.tls = *tls;
  out.fetch_token = [client](const Clock& clock) { return FetchClientToken(client, clock); };
  return absl::OkStatus();
}

absl::Status UseOauth(const SaslSettings& sasl, KafkaLogin& out) {
  const std::string url =
      sasl.java.String(kTokenUrlKey, sasl.options.String("oauth.token.endpoint.uri", ""));
  if (absl::string_view path = url; absl::ConsumePrefix(&path, "file:"))
    return UseTokenFile(sasl, std::string(absl::StripPrefix(path, "//")), out);
  if (const std::string path = sasl.options.String("oauth.access.token.location", "");
      !path.empty())
    return UseTokenFile(sasl, path, out);
  if (const std::string token = sasl.options.String("oauth.access.token", ""); !token.empty()) {
    out.fetch_token = [token](const Clock& clock) { return WithOwnLifetime(token, clock); };
    return absl::OkStatus();
  }
  const std::string hubs = EventHubsHost(sasl.java.String("bootstrap.servers", ""));
  const std::string resource = "https://" + hubs;
  if (hubs.empty() || !url.empty())
    return UseClientCredentials(sasl, url, hubs.empty() ? "" : resource + "/.default", out);
  out.fetch_token = [resource](const Clock& clock) { return FetchAzureToken(resource, clock); };
  return sasl.CheckOwnIdentity();
}

}  // namespace

absl::Status MapTokenLogin(const SaslSettings& sasl, bool msk_mechanism, KafkaLogin& out) {
  const std::string handler = SimpleClassName(sasl.java, kHandlerKey);
  out.extensions = sasl.options.Scope("extension_").All();
  // MSK takes the same signature by either mechanism, and librdkafka has only this one.
  if (msk_mechanism || handler == "IAMOAuthBearerLoginCallbackHandler") return UseMskIam(sasl, out);
  if (handler == "GcpLoginCallbackHandler") {
    RETURN_IF_ERROR(sasl.CheckOwnIdentity());
    out.fetch_token = FetchGoogleKafkaToken;
  } else if (handler.empty() || handler == "OAuthBearerLoginCallbackHandler" ||
             handler == "JaasClientOauthLoginCallbackHandler") {
    RETURN_IF_ERROR(UseOauth(sasl, out));
  } else {
    return sasl.java.Invalid(
        kHandlerKey,
        "a Java class cannot run here, and walpost knows only Kafka's, Strimzi's, "
        "AWS's and Google's. For Event Hubs remove the key, and walpost logs in "
        "to Entra itself; see docs/operating/cloud-logins.md");
  }
  return sasl.RefuseOtherOptions();
}

}  // namespace walpost

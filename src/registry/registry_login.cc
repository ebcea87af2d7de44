// The keys by which Confluent's and Apicurio's clients log in and set up TLS.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/net/java_stores.h"
#include "walpost/registry/registry_client.h"

namespace walpost {
namespace {

constexpr int64_t kDefaultTimeoutMs = 10'000;
// While a request lasts, its thread neither hears from Kafka nor looks after the database.
constexpr int64_t kLongestTimeoutMs = 60'000;
// A reply has a schema of up to 1 MiB as a JSON string.
constexpr size_t kLongestReplyBytes = 2 << 20;

// The scope in which `key` is set. Confluent's client takes each key with and without a prefix.
Options ConfluentScope(const Options& options, absl::string_view key) {
  const Options prefixed = options.Scope("schema.registry.");
  options.Find(key);
  return prefixed.Find(key) ? prefixed : options;
}

void AddAuthorization(const std::string& value, RegistryLogin& login) {
  login.request.headers.emplace_back("Authorization", value);
  login.secrets.push_back(value.substr(value.find(' ') + 1));
}

void AddBasicLogin(const std::string& user, const std::string& password, RegistryLogin& login) {
  AddAuthorization(BasicLogin(user, password), login);
  login.secrets.push_back(password);
}

void AddOwnHeaders(const Options& headers, RegistryLogin& login) {
  for (const auto& [name, value] : headers.All()) {
    login.request.headers.emplace_back(name, value);
    login.secrets.push_back(value);
  }
}

absl::Status ReadConfluentLogin(const Options& options, RegistryLogin& login) {
  const auto text = [&](absl::string_view key) {
    return ConfluentScope(options, key).String(key, "");
  };
  const auto required = [&](absl::string_view key) {
    return ConfluentScope(options, key).Required(key);
  };
  const auto word = [&](absl::string_view key, const std::vector<absl::string_view>& words) {
    return ConfluentScope(options, key).Word(key, "", words);
  };
  ASSIGN_OR_RETURN(const std::string basic,
                   word("basic.auth.credentials.source", {"url", "user_info"}));
  ASSIGN_OR_RETURN(const std::string bearer,
                   word("bearer.auth.credentials.source", {"static_token", "oauthbearer"}));
  if (basic == "user_info") {
    ASSIGN_OR_RETURN(const std::string both, required("basic.auth.user.info"));
    const std::pair<std::string, std::string> parts = absl::StrSplit(both, absl::MaxSplits(':', 1));
    AddBasicLogin(parts.first, parts.second, login);
  } else if (bearer == "static_token") {
    ASSIGN_OR_RETURN(const std::string token, required("bearer.auth.token"));
    AddAuthorization("Bearer " + token, login);
  } else if (bearer == "oauthbearer") {
    OauthClient& client = login.oauth.emplace();
    ASSIGN_OR_RETURN(client.token_url, required("bearer.auth.issuer.endpoint.url"));
    ASSIGN_OR_RETURN(client.id, required("bearer.auth.client.id"));
    ASSIGN_OR_RETURN(client.secret, required("bearer.auth.client.secret"));
    client.scope = text("bearer.auth.scope");
  }
  for (const auto& [key, header] :
       {std::pair("bearer.auth.logical.cluster", "target-sr-cluster"),
        std::pair("bearer.auth.identity.pool.id", "Confluent-Identity-Pool-Id")}) {
    if (!text(key).empty()) login.request.headers.emplace_back(header, text(key));
  }
  AddOwnHeaders(options.Scope("request.header."), login);
  if (const std::string port = text("proxy.port"); !text("proxy.host").empty())
    login.request.proxy = absl::StrCat(text("proxy.host"), ":", port);
  constexpr char kTimeout[] = "http.read.timeout.ms";
  ASSIGN_OR_RETURN(
      const int64_t timeout_ms,
      ConfluentScope(options, kTimeout).Integer(kTimeout, kDefaultTimeoutMs, 1, INT32_MAX));
  login.request.timeout = absl::Milliseconds(std::min(timeout_ms, kLongestTimeoutMs));
  for (const char* key :
       {"http.connect.timeout.ms", "max.retries", "retries.wait.ms", "retries.max.wait.ms"}) {
    text(key);
  }
  return absl::OkStatus();
}

absl::Status ReadApicurioLogin(const Options& options, RegistryLogin& login) {
  // Version 2 has these keys under the shorter prefix.
  const auto text = [&](absl::string_view key) {
    return options.Scope("apicurio.registry.auth.")
        .String(key, options.Scope("apicurio.auth.").String(key, ""));
  };
  std::string token_url = text("service.token.endpoint");
  if (const std::string keycloak = text("service.url"); !keycloak.empty()) {
    token_url = absl::StrCat(keycloak, "/realms/", UrlEncode(text("realm")),
                             "/protocol/openid-connect/token");
  }
  if (!token_url.empty()) {
    OauthClient& client = login.oauth.emplace();
    client.token_url = token_url;
    client.id = text("client.id");
    client.secret = text("client.secret");
    client.scope = text("client.scope");
  } else if (!text("username").empty()) {
    AddBasicLogin(text("username"), text("password"), login);
  }
  const Options own = options.Scope("apicurio.registry.");
  AddOwnHeaders(own.Scope("request.headers."), login);
  if (const std::string host = own.String("proxy.host", ""); !host.empty())
    login.request.proxy = absl::StrCat(host, ":", own.String("proxy.port", ""));
  ASSIGN_OR_RETURN(const bool trusts_all, own.Boolean("tls.trust-all", false));
  if (!trusts_all) return absl::OkStatus();
  return own.Invalid("tls.trust-all",
                     "is not supported; name the registry's authority in tls.certificates");
}

// Apicurio's keys for TLS, under the names that Kafka's clients have for them.
absl::StatusOr<Options> ApicurioTlsAsKafkas(const Options& own) {
  Properties java;
  for (const char* prefix : {"tls.", "request.ssl."}) {
    for (const char* key :
         {"truststore.location", "truststore.password", "truststore.type", "keystore.location",
          "keystore.password", "keystore.type", "key.password"}) {
      if (const auto value = own.Scope(prefix).Find(key)) java[absl::StrCat("ssl.", key)] = *value;
    }
  }
  if (const std::string trusted = own.String("tls.certificates", ""); !trusted.empty()) {
    java["ssl.truststore.type"] = "PEM";
    java[absl::StrContains(trusted, "-----BEGIN") ? "ssl.truststore.certificates"
                                                  : "ssl.truststore.location"] = trusted;
  }
  for (const auto& [key, name] : {std::pair("tls.client-certificate", "certificate.chain"),
                                  std::pair("tls.client-key", "key")}) {
    const std::string pem = own.String(key, "");
    if (pem.empty()) continue;
    if (!absl::StrContains(pem, "-----BEGIN"))
      return own.Invalid(key, "must be PEM text; name a file in tls.keystore.location");
    java["ssl.keystore.type"] = "PEM";
    java[absl::StrCat("ssl.keystore.", name)] = pem;
  }
  ASSIGN_OR_RETURN(const bool checks_host, own.Boolean("tls.verify-host", true));
  if (!checks_host) java["ssl.endpoint.identification.algorithm"] = "";
  return Options(java);
}

}  // namespace

absl::StatusOr<RegistryLogin> ReadRegistryLogin(const RegistrySettings& settings, bool with_files) {
  RegistryLogin login;
  login.request.timeout = absl::Milliseconds(kDefaultTimeoutMs);
  login.request.max_reply_bytes = kLongestReplyBytes;
  Options java = settings.options.Scope("schema.registry.");
  if (settings.api == RegistryApi::kConfluent) {
    RETURN_IF_ERROR(ReadConfluentLogin(settings.options, login));
    java.Scope("ssl.").All();
  } else {
    RETURN_IF_ERROR(ReadApicurioLogin(settings.options, login));
    ASSIGN_OR_RETURN(java, ApicurioTlsAsKafkas(settings.options.Scope("apicurio.registry.")));
  }
  if (with_files) {
    const absl::StatusOr<TlsOptions> tls = ReadJavaTls(java);
    if (!tls.ok()) return Annotate(tls.status(), absl::StrCat("TLS for `", settings.url_key, "`"));
    login.request.tls = *tls;
  }
  if (login.oauth) {
    login.oauth->tls = login.request.tls;
    login.secrets.push_back(login.oauth->secret);
  }
  return login;
}

}  // namespace walpost

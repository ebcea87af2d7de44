// HashiCorp Vault, with the parameters of either of the two Java providers.
#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/net/java_stores.h"
#include "walpost/secrets/environment.h"
#include "walpost/secrets/stores.h"
#include "walpost/secrets/vault_renewer.h"

namespace walpost {
namespace {

using Segments = std::vector<std::string>;

// A dot segment would lead out of the paths that the operator has allowed.
absl::StatusOr<Segments> VaultSegments(absl::string_view path) {
  Segments segments = absl::StrSplit(path, '/', absl::SkipEmpty());
  for (std::string& segment : segments) {
    if (segment == "." || segment == "..")
      return absl::InvalidArgumentError("a path in Vault cannot hold . or ..");
    segment = UrlEncode(segment);
  }
  return segments;
}

absl::StatusOr<TlsOptions> ReadVaultTls(const Options& parameters) {
  ASSIGN_OR_RETURN(TlsOptions tls, ReadJavaTls(parameters.Scope("vault.")));
  const std::string authority = parameters.String(
      "vault.pem", EnvironmentValue("VAULT_CACERT", EnvironmentValue("VAULT_SSL_CERT")));
  if (tls.trusted.empty() && !authority.empty()) {
    ASSIGN_OR_RETURN(tls.trusted, ReadTextFile(authority));
  }
  if (const std::string client = parameters.String("vault.client.pem", "");
      tls.chain.empty() && !client.empty()) {
    ASSIGN_OR_RETURN(tls.chain, ReadTextFile(client));
    tls.key = tls.chain;
  }
  return tls;
}

// What every request has. Its URL ends in /v1.
absl::StatusOr<WebRequest> VaultRequest(const Options& parameters, bool lenses) {
  const char* key = lenses ? "vault.addr" : "vault.address";
  const std::string server = parameters.String(key, EnvironmentValue("VAULT_ADDR"));
  const absl::StatusOr<UrlParts> url = SplitUrl(server);
  if (!url.ok()) return parameters.Invalid(key, url.status().message());
  ASSIGN_OR_RETURN(const bool verifies, parameters.Boolean("vault.ssl.verify.enabled", true));
  if (!verifies && url->scheme == "https") {
    return parameters.Invalid("vault.ssl.verify.enabled",
                              "walpost always checks Vault's certificate; remove the key, and name "
                              "the authority's PEM file in VAULT_CACERT");
  }
  WebRequest request = {.url = JoinUrl(server, "v1")};
  ASSIGN_OR_RETURN(request.tls, ReadVaultTls(parameters));
  if (const std::string name = parameters.String("vault.namespace", ""); !name.empty())
    request.headers.emplace_back("X-Vault-Namespace", name);
  return request;
}

struct VaultLogin {
  std::string path;  // Below auth/.
  Json::Members body;
};

absl::StatusOr<VaultLogin> ReadVaultLogin(const Options& parameters, const std::string& method,
                                          bool lenses) {
  if (method == "approle") {
    ASSIGN_OR_RETURN(const std::string role,
                     parameters.Required(lenses ? "app.role.id" : "vault.role.id"));
    const std::string secret =
        parameters.String(lenses ? "app.role.secret.id" : "vault.secret.id", "");
    return VaultLogin{parameters.String("app.role.path", method) + "/login",
                      {{"role_id", role}, {"secret_id", secret}}};
  }
  if (method == "kubernetes") {
    ASSIGN_OR_RETURN(const std::string role, parameters.Required("kubernetes.role"));
    ASSIGN_OR_RETURN(
        const std::string token,
        ReadTokenFile(parameters.String("kubernetes.token.path",
                                        "/var/run/secrets/kubernetes.io/serviceaccount/token")));
    return VaultLogin{parameters.String("kubernetes.auth.path", method) + "/login",
                      {{"role", role}, {"jwt", token}}};
  }
  if (method == "jwt") {
    ASSIGN_OR_RETURN(const std::string token, parameters.Required("jwt"));
    return VaultLogin{parameters.String("jwt.provider", method) + "/login",
                      {{"role", parameters.String("jwt.role", "")}, {"jwt", token}}};
  }
  if (method == "cert") return VaultLogin{parameters.String("cert.mount", method) + "/login"};
  const Options user = parameters.Scope(method == "ldap" ? "ldap." : "");
  ASSIGN_OR_RETURN(const std::string name, user.Required("username"));
  ASSIGN_OR_RETURN(const std::string password, user.Required("password"));
  return VaultLogin{absl::StrCat(user.String("mount", method), "/login/", name),
                    {{"password", password}}};
}

absl::Duration LeaseOf(const JsonValue& object) {
  int64_t seconds = 0;
  return absl::Seconds(absl::SimpleAtoi(object.Text("lease_duration"), &seconds) ? seconds : 0);
}

absl::Status VaultOutage(const WebReply& reply) {
  return NoAnswer("Vault answers HTTP ", reply.status,
                  reply.status == 503 ? "; is it sealed?" : "");
}

absl::StatusOr<Expiring<std::string>> LogInToVault(WebRequest request, const VaultLogin& login,
                                                   const Clock& clock) {
  ASSIGN_OR_RETURN(const Segments path, VaultSegments(login.path));
  request.method = "POST";
  request.url = absl::StrCat(request.url, "/auth/", absl::StrJoin(path, "/"));
  request.headers.emplace_back("Content-Type", "application/json");
  request.body = Json::Object(login.body).text();
  ASSIGN_OR_RETURN(const WebReply reply, Fetch(request, clock));
  if (reply.is_transient()) return VaultOutage(reply);
  if (!reply.ok()) {
    return absl::PermissionDeniedError(absl::StrCat("Vault refuses the login at auth/", login.path,
                                                    " (HTTP ", reply.status,
                                                    "); check the provider's parameters"));
  }
  ASSIGN_OR_RETURN(const JsonValue body, ReadJsonObject(reply, "Vault"));
  const JsonValue* auth = body.Find("auth");
  if (auth == nullptr || auth->Text("client_token").empty())
    return NoAnswer("Vault's reply to the login has no token");
  return Expiring<std::string>{auth->Text("client_token"), LeaseOf(*auth)};
}

absl::StatusOr<std::string> VaultToken(const SecretAddress& address, const Options& parameters,
                                       const WebRequest& request, const Clock& clock) {
  const bool lenses = address.kind == StoreKind::kLensesVault;
  ASSIGN_OR_RETURN(
      const std::string method,
      parameters.Word(lenses ? "vault.auth.method" : "vault.login.by", "token",
                      {"token", "approle", "kubernetes", "jwt", "userpass", "ldap", "cert"}));
  if (method == "token") {
    std::string token = parameters.String("vault.token", EnvironmentValue("VAULT_TOKEN"));
    if (token.empty()) return parameters.Invalid("vault.token", "is required, or else VAULT_TOKEN");
    WebRequest renewal = request;
    renewal.headers.emplace_back("X-Vault-Token", token);
    VaultRenewer::Keep(address.provider, std::move(renewal));
    return token;
  }
  ASSIGN_OR_RETURN(const VaultLogin login, ReadVaultLogin(parameters, method, lenses));
  static auto& tokens = *new ExpiringCache<std::string>;
  return tokens.Get(StoreIdentity(address), clock,
                    [&] { return LogInToVault(request, login, clock); });
}

// Version 2 of the KV engine has "data" after its mount. The Java providers put it there, and
// people who know Vault's own API write it themselves, so such a path is tried as it stands first.
absl::StatusOr<std::vector<Segments>> VaultPaths(const SecretAddress& address,
                                                 const Options& parameters, bool versioned) {
  ASSIGN_OR_RETURN(Segments path, VaultSegments(address.path));
  ASSIGN_OR_RETURN(const Segments mount, VaultSegments(parameters.String("vault.prefix", "")));
  if (path.size() < mount.size() || !std::equal(mount.begin(), mount.end(), path.begin()))
    path.insert(path.begin(), mount.begin(), mount.end());
  const size_t depth = std::max<size_t>(mount.size(), 1);
  if (path.size() <= depth)
    return absl::InvalidArgumentError("the path must name a mount and a secret, as secret/app");
  std::vector<Segments> paths;
  if (!versioned || path[depth] == "data") paths.push_back(path);
  path.insert(path.begin() + static_cast<std::ptrdiff_t>(depth), "data");
  if (versioned) paths.push_back(path);
  return paths;
}

// Lenses's provider decodes a value whose key starts with base64. It would write one whose key
// starts with base64_file or utf8_file to a file, and walpost writes no secret to disk.
void DecodeLensesValues(Properties& values) {
  std::erase_if(values, [](const auto& entry) {
    return absl::StartsWithIgnoreCase(entry.first, "base64_file") ||
           absl::StartsWithIgnoreCase(entry.first, "utf8_file");
  });
  for (auto& [key, value] : values) {
    if (std::string plain;
        absl::StartsWithIgnoreCase(key, "base64") && absl::Base64Unescape(value, &plain))
      value = std::move(plain);
  }
}

absl::StatusOr<Secret> ReadVaultReply(const WebReply& reply, bool versioned) {
  if (reply.is_transient()) return VaultOutage(reply);
  if (reply.status == 404) {
    return absl::NotFoundError(
        "Vault has no secret there; check the path and `vault.engine.version`");
  }
  if (!reply.ok()) {
    return absl::PermissionDeniedError(
        absl::StrCat("Vault refuses to read it (HTTP ", reply.status,
                     "); check that the token is valid, and that its policy has read on the path"));
  }
  ASSIGN_OR_RETURN(const JsonValue body, ReadJsonObject(reply, "Vault"));
  const JsonValue* data = body.Find("data");
  if (data != nullptr && versioned) data = data->Find("data");
  if (data == nullptr || data->kind != JsonValue::Kind::kObject)
    return NoAnswer("Vault's reply has no data");
  // Version 1 of the KV engine gives a duration too, but no lease: its secret can change at any
  // time.
  return Secret{ScalarMembers(*data),
                body.Text("lease_id").empty() ? absl::ZeroDuration() : LeaseOf(body)};
}

}  // namespace

absl::StatusOr<Secret> ReadFromVault(const SecretAddress& address, const Clock& clock) {
  const bool lenses = address.kind == StoreKind::kLensesVault;
  const Options parameters = Options(address.parameters).Scope(address.provider);
  ASSIGN_OR_RETURN(const int64_t version, parameters.Integer("vault.engine.version", 2, 1, 2));
  ASSIGN_OR_RETURN(const std::vector<Segments> paths,
                   VaultPaths(address, parameters, version == 2));
  ASSIGN_OR_RETURN(WebRequest request, VaultRequest(parameters, lenses));
  ASSIGN_OR_RETURN(const std::string token, VaultToken(address, parameters, request, clock));
  request.headers.emplace_back("X-Vault-Token", token);
  const std::string base = request.url;
  WebReply reply;
  for (const Segments& path : paths) {
    request.url = JoinUrl(base, absl::StrJoin(path, "/"));
    ASSIGN_OR_RETURN(reply, Fetch(request, clock));
    if (reply.ok() || reply.is_transient()) break;
  }
  ASSIGN_OR_RETURN(Secret secret, ReadVaultReply(reply, version == 2));
  if (lenses) DecodeLensesValues(secret.value);
  return secret;
}

}  // namespace walpost

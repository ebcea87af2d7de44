#include <string>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/secrets/cloud_tokens.h"
#include "walpost/secrets/environment.h"

namespace walpost {
namespace {

// A service principal's secret, or the token that Kubernetes gives a workload identity.
absl::StatusOr<WebRequest> EntraRequest(const std::string& resource, const std::string& secret,
                                        const std::string& token_file) {
  const std::string tenant = EnvironmentValue("AZURE_TENANT_ID");
  const std::string client = EnvironmentValue("AZURE_CLIENT_ID");
  if (tenant.empty() || client.empty())
    return absl::InvalidArgumentError("a login to Entra needs AZURE_TENANT_ID and AZURE_CLIENT_ID");
  NamedValues form = {{"grant_type", "client_credentials"},
                      {"client_id", client},
                      {"scope", resource + "/.default"}};
  if (secret.empty()) {
    ASSIGN_OR_RETURN(const std::string assertion, ReadTokenFile(token_file));
    form.emplace_back("client_assertion_type",
                      "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    form.emplace_back("client_assertion", assertion);
  } else {
    form.emplace_back("client_secret", secret);
  }
  const std::string authority =
      EnvironmentValue("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com");
  return WebRequest{.method = "POST",
                    .url = JoinUrl(authority, UrlEncode(tenant) + "/oauth2/v2.0/token"),
                    .body = FormEncode(form),
                    .proxy_from_environment = authority.starts_with("https://login.")};
}

absl::StatusOr<WebRequest> ManagedIdentityRequest(const std::string& resource) {
  NamedValues query = {{"resource", resource}};
  if (const std::string client = EnvironmentValue("AZURE_CLIENT_ID"); !client.empty())
    query.emplace_back("client_id", client);
  if (const std::string url = EnvironmentValue("IDENTITY_ENDPOINT"); !url.empty()) {
    return WebRequest{.url = absl::StrCat(url, "?api-version=2019-08-01&", FormEncode(query)),
                      .headers = {{"X-IDENTITY-HEADER", EnvironmentValue("IDENTITY_HEADER")}}};
  }
  if (const std::string host = EnvironmentValue("AZURE_POD_IDENTITY_AUTHORITY_HOST");
      !host.empty()) {
    return WebRequest{
        .url = JoinUrl(
            host, "metadata/identity/oauth2/token?api-version=2018-02-01&" + FormEncode(query)),
        .headers = {{"Metadata", "true"}}};
  }
  return absl::InvalidArgumentError(
      "there are no Azure credentials; set AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE, or "
      "for a "
      "managed identity IDENTITY_ENDPOINT or AZURE_POD_IDENTITY_AUTHORITY_HOST");
}

}  // namespace

absl::StatusOr<AccessToken> FetchAzureToken(const std::string& resource, const Clock& clock) {
  const std::string secret = EnvironmentValue("AZURE_CLIENT_SECRET");
  const std::string token_file = EnvironmentValue("AZURE_FEDERATED_TOKEN_FILE");
  ASSIGN_OR_RETURN(const WebRequest request, secret.empty() && token_file.empty()
                                                 ? ManagedIdentityRequest(resource)
                                                 : EntraRequest(resource, secret, token_file));
  return FetchToken(request, clock);
}

}  // namespace walpost

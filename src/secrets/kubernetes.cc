// Strimzi's providers: a Secret or a ConfigMap, read with the pod's service account. The variables
// that move the server and the files are those of the Java client that Strimzi uses.
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/regex.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/net/web_client.h"
#include "walpost/secrets/environment.h"
#include "walpost/secrets/stores.h"

namespace walpost {
namespace {

constexpr char kServiceAccount[] = "/var/run/secrets/kubernetes.io/serviceaccount/";
// An object holds up to 1 MiB, which an annotation may repeat, both in base64.
constexpr size_t kMaxObjectBytes = size_t{4} << 20;

absl::StatusOr<WebRequest> ApiServerRequest(absl::string_view path) {
  std::string server = EnvironmentValue("KUBERNETES_MASTER");
  if (server.empty()) {
    const std::string host = EnvironmentValue("KUBERNETES_SERVICE_HOST");
    if (host.empty()) {
      return absl::InvalidArgumentError(
          "walpost is not running in a Kubernetes pod; elsewhere, set KUBERNETES_MASTER");
    }
    server = absl::StrCat("https://", absl::StrContains(host, ':') ? "[" + host + "]" : host, ":",
                          EnvironmentValue("KUBERNETES_SERVICE_PORT", "443"));
  }
  WebRequest request = {.url = JoinUrl(server, path), .max_reply_bytes = kMaxObjectBytes};
  // The kubelet renews the token in its file.
  ASSIGN_OR_RETURN(const std::string token,
                   ReadTokenFile(EnvironmentValue("KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN",
                                                  absl::StrCat(kServiceAccount, "token"))));
  request.headers = {{"Authorization", "Bearer " + token}, {"Accept", "application/json"}};
  if (absl::StartsWith(server, "http://")) return request;
  ASSIGN_OR_RETURN(request.tls.trusted,
                   ReadTextFile(EnvironmentValue("KUBERNETES_CERTS_CA_FILE",
                                                 absl::StrCat(kServiceAccount, "ca.crt"))));
  return request;
}

// The namespace and the name.
absl::StatusOr<std::vector<std::string>> SplitObjectPath(const std::string& path) {
  static const Regex kPath = *Regex::Compile("([a-z0-9][-a-z0-9]*+/)?[a-z0-9][-.a-z0-9]*+");
  if (!kPath.Matches(path))
    return absl::InvalidArgumentError("the path must be NAMESPACE/NAME or NAME, in lower case");
  std::vector<std::string> parts = absl::StrSplit(path, '/');
  if (parts.size() == 2) return parts;
  std::string own = EnvironmentValue("KUBERNETES_NAMESPACE");
  if (own.empty()) {
    ASSIGN_OR_RETURN(own, ReadTokenFile(absl::StrCat(kServiceAccount, "namespace")));
  }
  return std::vector<std::string>{own, path};
}

}  // namespace

absl::StatusOr<Secret> ReadFromKubernetes(const SecretAddress& address, const Clock& clock) {
  const bool is_secret = address.kind == StoreKind::kKubernetesSecret;
  const char* kind = is_secret ? "Secret" : "ConfigMap";
  ASSIGN_OR_RETURN(const std::vector<std::string> parts, SplitObjectPath(address.path));
  ASSIGN_OR_RETURN(
      const WebRequest request,
      ApiServerRequest(absl::StrCat("api/v1/namespaces/", UrlEncode(parts[0]),
                                    is_secret ? "/secrets/" : "/configmaps/", parts[1])));
  ASSIGN_OR_RETURN(const WebReply reply, Fetch(request, clock));
  const std::string object = absl::StrCat(kind, " ", parts[1], " in the namespace ", parts[0]);
  if (reply.is_transient()) return NoAnswer("the Kubernetes API answers HTTP ", reply.status);
  if (reply.status == 404) return absl::NotFoundError(absl::StrCat("there is no ", object));
  if (!reply.ok()) {
    return absl::PermissionDeniedError(absl::StrCat(
        "the Kubernetes API refuses the ", object, " (HTTP ", reply.status, "); ",
        reply.status == 401 ? "check the service account's token"
                            : "give the service account a Role with the verb get on it"));
  }
  ASSIGN_OR_RETURN(const JsonValue body, ReadJsonObject(reply, "the Kubernetes API"));
  if (body.Text("kind") != kind) return NoAnswer("the Kubernetes API's reply is not a ", kind);
  const JsonValue* data = body.Find("data");
  Secret secret = {data == nullptr ? Properties() : ScalarMembers(*data)};
  for (auto& [key, value] : secret.value) {
    if (is_secret && !absl::Base64Unescape(std::string(value), &value))
      return NoAnswer("the Kubernetes API's reply has a value that is not base64");
  }
  return secret;
}

}  // namespace walpost

// AWS Secrets Manager, with the parameters of the provider that MSK Connect's users have.
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/secrets/aws_credentials.h"
#include "walpost/secrets/environment.h"
#include "walpost/secrets/stores.h"

namespace walpost {

absl::StatusOr<Secret> ReadFromSecretsManager(const SecretAddress& address, const Clock& clock) {
  constexpr char kService[] = "AWS Secrets Manager";
  const Options parameters = Options(address.parameters).Scope(address.provider);
  // A colon would end the path in a reference, so an ARN is written as in a URL.
  const std::string id =
      absl::StrReplaceAll(address.path, {{"%3A", ":"}, {"%3a", ":"}, {"%2F", "/"}, {"%2f", "/"}});
  const std::vector<std::string> arn = absl::StrSplit(id, ':');
  ASSIGN_OR_RETURN(
      const AwsSigning signing,
      PrepareAwsSigning({}, arn.size() > 3 ? arn[3] : parameters.String("region", ""), "", clock));
  WebRequest request =
      AwsRequest("secretsmanager", "AWS_ENDPOINT_URL_SECRETS_MANAGER", signing.region);
  if (const std::string endpoint = parameters.String("endpoint", ""); !endpoint.empty()) {
    request.url = absl::StrContains(endpoint, "://") ? endpoint : "https://" + endpoint;
    request.proxy_from_environment = false;
  }
  request.headers = {{"content-type", "application/x-amz-json-1.1"},
                     {"x-amz-target", "secretsmanager.GetSecretValue"}};
  request.body = Json::Object({{"SecretId", id}}).text();
  RETURN_IF_ERROR(SignAwsRequest(request, "secretsmanager", signing));
  ASSIGN_OR_RETURN(const WebReply reply, Fetch(request, clock));
  const absl::StatusOr<JsonValue> body = ReadJsonObject(reply, kService);
  if (!reply.ok()) return AwsFault(kService, reply, body.ok() ? body->Text("__type") : "");
  RETURN_IF_ERROR(body.status());
  if (body->Find("SecretBinary") != nullptr)
    return absl::InvalidArgumentError("the secret is binary; store it as text");
  const JsonValue* text = body->Find("SecretString");
  if (text == nullptr) return NoAnswer("the reply of ", kService, " has no SecretString");
  const absl::StatusOr<JsonValue> members = ParseJson(text->text, {.max_values = 10'000});
  if (members.ok() && members->kind == JsonValue::Kind::kObject)
    return Secret{ScalarMembers(*members)};
  return Secret{{{"", text->text}}};
}

}  // namespace walpost

#include "walpost/secrets/aws_credentials.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/regex.h"
#include "walpost/base/status.h"
#include "walpost/secrets/environment.h"
#include "walpost/secrets/expiring_cache.h"

namespace walpost {
namespace {

constexpr int kLongestProfileChain = 8;

absl::Time WallTime(const Clock& clock) { return absl::FromUnixMicros(clock.WallTimeUs()); }

// A region becomes part of a host name, so it must not be able to spell another service's.
bool IsRegion(absl::string_view text) {
  static const Regex kRegion = *Regex::Compile("[a-z]{2,4}(-[a-z]++){1,2}-[0-9]{1,2}");
  return kRegion.Matches(text);
}

absl::StatusOr<std::string> CheckRegion(std::string region) {
  absl::AsciiStrToLower(&region);
  if (IsRegion(region)) return region;
  return absl::InvalidArgumentError(region.empty()
                                        ? "the AWS region is unknown; set AWS_REGION"
                                        : "an AWS region must be a name such as eu-west-1");
}

absl::StatusOr<std::string> FindRegion(const std::string& region, absl::string_view host,
                                       const std::string& profile) {
  if (!region.empty()) return CheckRegion(region);
  const std::string lower = absl::AsciiStrToLower(host);
  std::string found;
  for (const absl::string_view label : absl::StrSplit(lower, '.')) {
    if (label == "amazonaws" && !found.empty()) return found;
    if (IsRegion(label)) found = std::string(label);
  }
  found = EnvironmentValue("AWS_REGION", EnvironmentValue("AWS_DEFAULT_REGION"));
  if (!found.empty()) return CheckRegion(found);
  ASSIGN_OR_RETURN(
      Properties settings,
      ReadAwsProfile(profile.empty() ? EnvironmentValue("AWS_PROFILE", "default") : profile));
  return CheckRegion(settings["region"]);
}

// STS answers in XML. The elements that matter occur once, and hold nothing that needs an escape.
std::string XmlText(absl::string_view xml, absl::string_view name) {
  const size_t open = xml.find(absl::StrCat("<", name, ">"));
  if (open == absl::string_view::npos) return "";
  xml.remove_prefix(open + name.size() + 2);
  return std::string(absl::StripAsciiWhitespace(xml.substr(0, xml.find('<'))));
}

// Finds keys, in the order of AWS's library for Java.
class KeyFinder {
 public:
  KeyFinder(std::string region, const Clock& clock) : region_(std::move(region)), clock_(clock) {}

  absl::StatusOr<AwsKeys> Find(const AwsIdentity& identity) const {
    AwsKeys keys = identity.keys;
    if (keys.id.empty()) {
      ASSIGN_OR_RETURN(keys,
                       identity.profile.empty() ? OfProcess() : OfProfile(identity.profile, 0));
    }
    if (identity.role_arn.empty()) return keys;
    return AssumeRole(identity, keys);
  }

 private:
  using Issued = absl::StatusOr<Expiring<AwsKeys>>;

  static AwsKeys OfEnvironment() {
    return {EnvironmentValue("AWS_ACCESS_KEY_ID"), EnvironmentValue("AWS_SECRET_ACCESS_KEY"),
            EnvironmentValue("AWS_SESSION_TOKEN")};
  }

  absl::StatusOr<AwsKeys> OfProcess() const {
    if (AwsKeys keys = OfEnvironment(); !keys.id.empty() && !keys.secret.empty()) return keys;
    if (const std::string file = EnvironmentValue("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty()) {
      return OfWebIdentity({.role_arn = EnvironmentValue("AWS_ROLE_ARN"),
                            .session_name = EnvironmentValue("AWS_ROLE_SESSION_NAME")},
                           file);
    }
    if (const std::string name = EnvironmentValue("AWS_PROFILE"); !name.empty())
      return OfProfile(name, 0);
    ASSIGN_OR_RETURN(const Properties profile, ReadAwsProfile("default"));
    for (const char* key :
         {"aws_access_key_id", "role_arn", "credential_process", "sso_account_id"}) {
      if (profile.contains(key)) return OfProfile("default", 0);
    }
    return OfPlatform();
  }

  absl::StatusOr<AwsKeys> OfProfile(const std::string& name, int depth) const {
    ASSIGN_OR_RETURN(Properties profile, ReadAwsProfile(name));
    const auto unusable = [&](absl::string_view why) {
      return absl::InvalidArgumentError(absl::StrCat("the AWS profile ", name, " ", why));
    };
    if (profile.empty()) return unusable("is in neither ~/.aws/config nor ~/.aws/credentials");
    if (depth == kLongestProfileChain) return unusable("is in a loop of source_profile");
    const AwsIdentity role = {.role_arn = profile["role_arn"],
                              .session_name = profile["role_session_name"],
                              .external_id = profile["external_id"]};
    const std::string& source = profile["source_profile"];
    AwsKeys keys = {profile["aws_access_key_id"], profile["aws_secret_access_key"],
                    profile["aws_session_token"]};
    if (!profile["web_identity_token_file"].empty())
      return OfWebIdentity(role, profile["web_identity_token_file"]);
    if (!source.empty() && source != name) {
      ASSIGN_OR_RETURN(keys, OfProfile(source, depth + 1));
    } else if (profile["credential_source"] == "Environment") {
      keys = OfEnvironment();
    } else if (!profile["credential_source"].empty()) {
      ASSIGN_OR_RETURN(keys, OfPlatform());
    }
    if (keys.id.empty() || keys.secret.empty())
      return unusable("has no keys; credential_process and single sign-on are not supported");
    if (role.role_arn.empty()) return keys;
    return AssumeRole(role, keys);
  }

  // The agent of ECS or EKS, or EC2's metadata service, at an address that the environment names.
  absl::StatusOr<AwsKeys> OfPlatform() const {
    std::string url = EnvironmentValue("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const std::string relative = EnvironmentValue("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    if (url.empty() && !relative.empty()) {
      const std::string agent = EnvironmentValue("AWS_CONTAINER_SERVICE_ENDPOINT");
      if (agent.empty()) {
        return absl::InvalidArgumentError(
            "walpost has no address of the ECS agent built in; set AWS_CONTAINER_SERVICE_ENDPOINT "
            "to it");
      }
      url = JoinUrl(agent, relative);
    }
    if (!url.empty()) return Cached(url, [&] { return AskContainerAgent(url); });
    url = EnvironmentValue("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    if (!url.empty() &&
        !absl::EqualsIgnoreCase(EnvironmentValue("AWS_EC2_METADATA_DISABLED"), "true"))
      return Cached(url, [&] { return AskInstanceMetadata(url); });
    return absl::InvalidArgumentError(
        "there are no AWS credentials in the environment, a web identity, a profile or a container "
        "endpoint. For an EC2 instance's role, set AWS_EC2_METADATA_SERVICE_ENDPOINT");
  }

  Issued AskContainerAgent(const std::string& url) const {
    WebRequest request = {.url = url};
    std::string token = EnvironmentValue("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (const std::string file = EnvironmentValue("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
        !file.empty()) {
      ASSIGN_OR_RETURN(token, ReadTokenFile(file));
    }
    if (!token.empty()) request.headers = {{"Authorization", token}};
    return AskForJsonKeys("the container's credentials endpoint", request);
  }

  Issued AskInstanceMetadata(const std::string& url) const {
    constexpr char kService[] = "the EC2 metadata service";
    ASSIGN_OR_RETURN(const WebReply session,
                     Ask(kService, {.method = "PUT",
                                    .url = JoinUrl(url, "latest/api/token"),
                                    .headers = {{"X-aws-ec2-metadata-token-ttl-seconds", "60"}}}));
    WebRequest request = {.url = JoinUrl(url, "latest/meta-data/iam/security-credentials/"),
                          .headers = {{"X-aws-ec2-metadata-token", session.body}}};
    ASSIGN_OR_RETURN(const WebReply role, Ask(kService, request));
    request.url += UrlEncode(absl::StripAsciiWhitespace(role.body));
    return AskForJsonKeys(kService, request);
  }

  Issued AskForJsonKeys(absl::string_view service, const WebRequest& request) const {
    ASSIGN_OR_RETURN(const WebReply reply, Ask(service, request));
    ASSIGN_OR_RETURN(const JsonValue body, ReadJsonObject(reply, service));
    return Temporary(service,
                     {body.Text("AccessKeyId"), body.Text("SecretAccessKey"), body.Text("Token")},
                     body.Text("Expiration"));
  }

  absl::StatusOr<AwsKeys> OfWebIdentity(const AwsIdentity& role, const std::string& file) const {
    if (role.role_arn.empty())
      return absl::InvalidArgumentError("a web identity needs a role; set AWS_ROLE_ARN");
    ASSIGN_OR_RETURN(const std::string token, ReadTokenFile(file));
    return AskSts(role, {{"Action", "AssumeRoleWithWebIdentity"}, {"WebIdentityToken", token}},
                  nullptr);
  }

  absl::StatusOr<AwsKeys> AssumeRole(const AwsIdentity& role, const AwsKeys& keys) const {
    NamedValues form = {{"Action", "AssumeRole"}};
    if (!role.external_id.empty()) form.emplace_back("ExternalId", role.external_id);
    return AskSts(role, std::move(form), &keys);
  }

  absl::StatusOr<AwsKeys> AskSts(const AwsIdentity& role, NamedValues form,
                                 const AwsKeys* keys) const {
    constexpr char kService[] = "AWS STS";
    ASSIGN_OR_RETURN(const std::string region,
                     CheckRegion(role.sts_region.empty() ? region_ : role.sts_region));
    form.insert(form.end(),
                {{"Version", "2011-06-15"},
                 {"RoleArn", role.role_arn},
                 {"RoleSessionName", role.session_name.empty() ? "walpost" : role.session_name}});
    WebRequest request = AwsRequest("sts", "AWS_ENDPOINT_URL_STS", region);
    request.headers = {{"content-type", "application/x-www-form-urlencoded"}};
    request.body = FormEncode(form);
    // The secret is part of the key, so that knowing a key's id does not get its session.
    const std::string key = absl::StrCat(request.url, " ", request.body, " ",
                                         keys != nullptr ? keys->id + " " + keys->secret : "");
    return Cached(key, [&]() -> Issued {
      if (keys != nullptr)
        RETURN_IF_ERROR(SignAwsRequest(request, "sts", {*keys, region, WallTime(clock_)}));
      ASSIGN_OR_RETURN(const WebReply reply, Ask(kService, request));
      const auto text = [&](const char* name) { return XmlText(reply.body, name); };
      return Temporary(kService,
                       {text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken")},
                       text("Expiration"));
    });
  }

  absl::StatusOr<WebReply> Ask(absl::string_view service, const WebRequest& request) const {
    absl::StatusOr<WebReply> reply = Fetch(request, clock_);
    if (!reply.ok()) return Annotate(reply.status(), service);
    if (!reply->ok()) return AwsFault(service, *reply, XmlText(reply->body, "Code"));
    return reply;
  }

  Issued Temporary(absl::string_view service, AwsKeys keys, const std::string& expiry) const {
    if (keys.id.empty() || keys.secret.empty() ||
        !absl::ParseTime(absl::RFC3339_full, expiry, &keys.expiry, nullptr)) {
      return NoAnswer("the reply of ", service, " holds no credentials");
    }
    const absl::Duration lifetime = keys.expiry - WallTime(clock_);
    return Expiring<AwsKeys>{std::move(keys), lifetime};
  }

  absl::StatusOr<AwsKeys> Cached(const std::string& key, absl::FunctionRef<Issued()> fetch) const {
    static auto& cache = *new ExpiringCache<AwsKeys>;
    return cache.Get(key, clock_, fetch);
  }

  std::string region_;
  const Clock& clock_;
};

}  // namespace

absl::StatusOr<AwsSigning> PrepareAwsSigning(const AwsIdentity& identity, const std::string& region,
                                             absl::string_view host, const Clock& clock) {
  AwsSigning signing;
  ASSIGN_OR_RETURN(signing.region, FindRegion(region, host, identity.profile));
  ASSIGN_OR_RETURN(signing.keys, KeyFinder(signing.region, clock).Find(identity));
  signing.now = WallTime(clock);
  return signing;
}

WebRequest AwsRequest(absl::string_view service, const char* variable, const std::string& region) {
  const std::string endpoint = EnvironmentValue(variable, EnvironmentValue("AWS_ENDPOINT_URL"));
  if (!endpoint.empty()) return {.method = "POST", .url = endpoint};
  return {.method = "POST",
          .url = absl::StrCat("https://", service, ".", region, ".amazonaws.com",
                              absl::StartsWith(region, "cn-") ? ".cn/" : "/"),
          .proxy_from_environment = true};
}

absl::Status AwsFault(absl::string_view service, const WebReply& reply, absl::string_view code) {
  static const Regex kCode = *Regex::Compile("([A-Z]{1,3}[a-z]{1,15}){1,6}");
  code = code.substr(code.find('#') + 1);
  const std::string text = absl::StrCat(service, " answers HTTP ", reply.status,
                                        kCode.Matches(code) ? absl::StrCat(", ", code) : "");
  if (reply.is_transient() || absl::StartsWith(code, "Throttling") ||
      code == "IDPCommunicationError")
    return NoAnswer(text);
  return absl::PermissionDeniedError(absl::StrCat(
      text, "; check the name, the region, and the policies of walpost's AWS identity"));
}

}  // namespace walpost

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/secrets/cloud_tokens.h"
#include "walpost/secrets/environment.h"

namespace walpost {
namespace {

constexpr char kGoogleTokenUrl[] = "https://oauth2.googleapis.com/token";
constexpr char kPrincipalVariable[] = "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL";

struct GoogleLogin {
  std::string principal;
  AccessToken token;
};

std::string JwtStart(const char* algorithm, const Json::Members& claims) {
  return absl::StrCat(
      absl::WebSafeBase64Escape(Json::Object({{"typ", "JWT"}, {"alg", algorithm}}).text()), ".",
      absl::WebSafeBase64Escape(Json::Object(claims).text()));
}

absl::StatusOr<std::string> SignRs256(const std::string& pem, const std::string& text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // With no password at all, OpenSSL would ask the terminal for one.
  char password[] = "";
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, password), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  size_t size = key ? EVP_PKEY_get_size(key.get()) : 0;
  std::string signature(size, '\0');
  if (key && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1) {
    return signature.substr(0, size);
  }
  ERR_clear_error();
  return absl::InvalidArgumentError("its private_key is not an RSA key in PEM");
}

absl::StatusOr<NamedValues> GoogleGrant(const JsonValue& file, const std::string& url,
                                        const Clock& clock) {
  if (file.Text("type") == "authorized_user") {
    return NamedValues{{"grant_type", "refresh_token"},
                       {"client_id", file.Text("client_id")},
                       {"client_secret", file.Text("client_secret")},
                       {"refresh_token", file.Text("refresh_token")}};
  }
  if (file.Text("type") != "service_account") {
    return absl::InvalidArgumentError(
        "its type must be service_account or authorized_user; external accounts are not supported");
  }
  const int64_t now = clock.WallTimeUs() / 1'000'000;
  const std::string start =
      JwtStart("RS256", {{"iss", file.Text("client_email")},
                         {"scope", "https://www.googleapis.com/auth/cloud-platform"},
                         {"aud", url},
                         {"iat", now},
                         {"exp", now + 3600}});
  ASSIGN_OR_RETURN(const std::string signature, SignRs256(file.Text("private_key"), start));
  return NamedValues{{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                     {"assertion", absl::StrCat(start, ".", absl::WebSafeBase64Escape(signature))}};
}

absl::StatusOr<GoogleLogin> LogInWithGoogleFile(const std::string& path, const Clock& clock) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  ASSIGN_OR_RETURN(const JsonValue file, ParseJson(text));
  const std::string url = file.Text("token_uri").empty() ? kGoogleTokenUrl : file.Text("token_uri");
  ASSIGN_OR_RETURN(const NamedValues grant, GoogleGrant(file, url, clock));
  GoogleLogin login = {file.Text("client_email")};
  ASSIGN_OR_RETURN(login.token, FetchToken({.method = "POST",
                                            .url = url,
                                            .body = FormEncode(grant),
                                            .proxy_from_environment = url == kGoogleTokenUrl},
                                           clock));
  return login;
}

absl::StatusOr<GoogleLogin> LogInWithGoogleMetadata(const std::string& host, const Clock& clock) {
  const auto request = [&](const char* item) {
    return WebRequest{
        .url = absl::StrCat("http://", host,
                            "/computeMetadata/v1/instance/service-accounts/default/", item),
        .headers = {{"Metadata-Flavor", "Google"}},
        .max_reply_bytes = 1024};
  };
  ASSIGN_OR_RETURN(const AccessToken token, FetchToken(request("token"), clock));
  ASSIGN_OR_RETURN(const WebReply email, Fetch(request("email"), clock));
  if (!email.ok()) return NoAnswer("Google's metadata server answers HTTP ", email.status);
  return GoogleLogin{std::string(absl::StripAsciiWhitespace(email.body)), token};
}

absl::StatusOr<GoogleLogin> LogInToGoogle(const Clock& clock) {
  const std::string usual =
      EnvironmentValue("HOME") + "/.config/gcloud/application_default_credentials.json";
  const std::string path = EnvironmentValue("GOOGLE_APPLICATION_CREDENTIALS",
                                            access(usual.c_str(), F_OK) == 0 ? usual : "");
  if (!path.empty()) {
    absl::StatusOr<GoogleLogin> login = LogInWithGoogleFile(path, clock);
    if (!login.ok())
      return Annotate(login.status(), absl::StrCat("Google's credentials in ", path));
    return login;
  }
  if (const std::string host = EnvironmentValue("GCE_METADATA_HOST"); !host.empty())
    return LogInWithGoogleMetadata(host, clock);
  return absl::InvalidArgumentError(
      "there are no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS to a key file, or "
      "GCE_METADATA_HOST to the metadata server");
}

}  // namespace

// The brokers take an access token where a JWT has its signature.
absl::StatusOr<AccessToken> FetchGoogleKafkaToken(const Clock& clock) {
  ASSIGN_OR_RETURN(const GoogleLogin login, LogInToGoogle(clock));
  const std::string principal = EnvironmentValue(kPrincipalVariable, login.principal);
  if (principal.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("Google's credentials name no account; set ",
                                                   kPrincipalVariable, " to its address"));
  }
  const int64_t now = clock.WallTimeUs() / 1'000'000;
  const std::string start =
      JwtStart("GOOG_OAUTH2_TOKEN", {{"exp", now + absl::ToInt64Seconds(login.token.lifetime)},
                                     {"iat", now},
                                     {"scope", "kafka"},
                                     {"sub", principal}});
  return AccessToken{absl::StrCat(start, ".", absl::WebSafeBase64Escape(login.token.value)),
                     login.token.lifetime};
}

}  // namespace walpost

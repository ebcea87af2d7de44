#include "walpost/kafka/sasl_config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kJaasKey[] = "sasl.jaas.config";
constexpr int kFirstVersionWithScramForKafka4 = 0x02060100;

struct JaasLogin {
  std::string module;
  Options options;
};

// Takes a bare or quoted word, and the space around it, from the front of `text`.
std::optional<std::string> TakeJaasWord(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  if (text.empty()) return std::nullopt;
  std::string word;
  size_t end = 0;
  if (const char quote = text.front(); quote == '"' || quote == '\'') {
    for (end = 1; end < text.size() && text[end] != quote; ++end) {
      if (text[end] == '\\' && end + 1 < text.size()) ++end;
      word.push_back(text[end]);
    }
    if (end++ == text.size()) return std::nullopt;
  } else {
    end = std::min(text.find_first_of(" \t\r\n=;"), text.size());
    if (end == 0) return std::nullopt;
    word = std::string(text.substr(0, end));
  }
  text = absl::StripLeadingAsciiWhitespace(text.substr(end));
  return word;
}

std::optional<JaasLogin> ParseJaas(absl::string_view text) {
  const std::optional<std::string> module = TakeJaasWord(text);
  if (!module || !TakeJaasWord(text)) return std::nullopt;
  Properties options;
  while (!text.empty() && text != ";") {
    const std::optional<std::string> name = TakeJaasWord(text);
    if (!name || !absl::ConsumePrefix(&text, "=")) return std::nullopt;
    const std::optional<std::string> value = TakeJaasWord(text);
    if (!value) return std::nullopt;
    options[*name] = *value;
  }
  return JaasLogin{*module, Options(options)};
}

absl::StatusOr<JaasLogin> ReadJaas(const Options& java) {
  ASSIGN_OR_RETURN(const std::string text, java.Required(kJaasKey));
  std::optional<JaasLogin> login = ParseJaas(text);
  if (login) return *std::move(login);
  return java.Invalid(kJaasKey,
                      "must name one login module, in the form: "
                      "MODULE required username=\"...\" password=\"...\";");
}

std::string LibraryVersionText(const KafkaLibrary& library) {
  return absl::StrFormat("%d.%d.%d", library.version >> 24, library.version >> 16 & 0xFF,
                         library.version >> 8 & 0xFF);
}

absl::Status MapPasswordLogin(const Options& java, const JaasLogin& login, Properties& out) {
  if (!absl::EndsWith(login.module, ".PlainLoginModule") &&
      !absl::EndsWith(login.module, ".ScramLoginModule")) {
    return java.Invalid(kJaasKey, "must name Kafka's PlainLoginModule or ScramLoginModule");
  }
  if (absl::EqualsIgnoreCase(login.options.String("tokenauth", ""), "true")) {
    return java.Invalid(kJaasKey, "delegation tokens (tokenauth) are not supported; use a user");
  }
  for (const char* name : {"username", "password"}) {
    const std::string value = login.options.String(name, "");
    if (value.empty()) return java.Invalid(kJaasKey, absl::StrCat("gives no ", name));
    out[absl::StrCat("sasl.", name)] = value;
  }
  return absl::OkStatus();
}

// One setting of OAuth's client credentials grant, and the places where users write it.
struct OauthSetting {
  const char* librdkafka;
  const char* java;
  const char* kafka_option;
  const char* strimzi_option;
  bool required;
};

constexpr OauthSetting kOauthSettings[] = {
    {"sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.token.endpoint.url", "",
     "oauth.token.endpoint.uri", true},
    {"sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id", "clientId",
     "oauth.client.id", true},
    {"sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret",
     "clientSecret", "oauth.client.secret", true},
    {"sasl.oauthbearer.scope", "sasl.oauthbearer.scope", "scope", "oauth.scope", false},
};

absl::Status MapOauthLogin(const Options& java, const JaasLogin& login, Properties& out) {
  constexpr char kHandlerKey[] = "sasl.login.callback.handler.class";
  const std::string handler = java.String(kHandlerKey, "");
  if (!handler.empty() && !absl::EndsWith(handler, ".OAuthBearerLoginCallbackHandler") &&
      !absl::EndsWith(handler, ".JaasClientOauthLoginCallbackHandler")) {
    return java.Invalid(kHandlerKey,
                        "a Java class cannot run here, so cloud IAM logins are not supported; use "
                        "OAuth client credentials, SCRAM or mutual TLS");
  }
  out["sasl.oauthbearer.method"] = "oidc";
  for (const OauthSetting& setting : kOauthSettings) {
    const std::string value = java.String(
        setting.java, login.options.String(setting.kafka_option,
                                           login.options.String(setting.strimzi_option, "")));
    if (!value.empty()) {
      out[setting.librdkafka] = value;
    } else if (setting.required) {
      return java.Invalid(setting.java, "is required: OAUTHBEARER needs client credentials");
    }
  }
  if (const Properties extensions = login.options.Scope("extension_").All(); !extensions.empty()) {
    out["sasl.oauthbearer.extensions"] = absl::StrJoin(extensions, ",", absl::PairFormatter("="));
  }
  if (const std::vector<std::string> rest = login.options.UnaskedKeys(); !rest.empty()) {
    return java.Invalid(
        kJaasKey, absl::StrCat("walpost cannot apply the option `", rest.front(), "`; remove it"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MapSaslSettings(const Options& java, const KafkaLibrary& library, Properties& out) {
  const std::string mechanism = absl::AsciiStrToUpper(java.String("sasl.mechanism", "GSSAPI"));
  const bool scram = mechanism == "SCRAM-SHA-256" || mechanism == "SCRAM-SHA-512";
  const bool oauth = mechanism == "OAUTHBEARER";
  if (!scram && !oauth && mechanism != "PLAIN") {
    return java.Invalid("sasl.mechanism",
                        "must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER; Kerberos "
                        "(GSSAPI, the default) and AWS_MSK_IAM are not supported");
  }
  out["sasl.mechanism"] = mechanism;
  // Timers of Java's login thread, and settings that only Kerberos reads.
  for (const char* prefix : {"sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.",
                             "sasl.login.read.", "sasl.kerberos."}) {
    java.Scope(prefix).All();
  }
  ASSIGN_OR_RETURN(const JaasLogin login, ReadJaas(java));
  RETURN_IF_ERROR(oauth ? MapOauthLogin(java, login, out) : MapPasswordLogin(java, login, out));
  if (scram && library.version < kFirstVersionWithScramForKafka4) {
    return java.Invalid("sasl.mechanism",
                        absl::StrCat("SCRAM needs librdkafka 2.6.1 or later to log in to Kafka 4, "
                                     "and this is ",
                                     LibraryVersionText(library),
                                     "; run walpost on Debian 13 or with a newer librdkafka"));
  }
  if (oauth && !library.has_oidc) {
    return java.Invalid("sasl.mechanism",
                        absl::StrCat("OAUTHBEARER needs a librdkafka that was built with libcurl, "
                                     "and this one (",
                                     LibraryVersionText(library), ") was not; use one that was"));
  }
  return absl::OkStatus();
}

}  // namespace walpost

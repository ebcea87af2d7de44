#include "walpost/kafka/sasl_config.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr const char* kJaasKey = SaslSettings::kJaasKey;
constexpr int kFirstVersionWithScramForKafka4 = 0x02060100;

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

std::optional<SaslSettings> ParseJaas(absl::string_view text) {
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
  return SaslSettings{.java = Options(), .module = *module, .options = Options(options)};
}

// A login by token or ticket needs no module, since it may have no options.
absl::StatusOr<SaslSettings> ReadJaas(const Options& java, const IdentityLimits* limits,
                                      bool required) {
  if (required) RETURN_IF_ERROR(java.Required(kJaasKey).status());
  const std::string text = java.String(kJaasKey, "");
  if (const std::optional<SaslSettings> sasl = ParseJaas(text.empty() ? "none required" : text))
    return SaslSettings{java, sasl->module, sasl->options, limits};
  return java.Invalid(kJaasKey,
                      "must name one login module, in the form: "
                      "MODULE required username=\"...\" password=\"...\";");
}

std::string LibraryVersionText(const KafkaLibrary& library) {
  return absl::StrFormat("%d.%d.%d", library.version >> 24, library.version >> 16 & 0xFF,
                         library.version >> 8 & 0xFF);
}

absl::Status MapPasswordLogin(const SaslSettings& login, Properties& out) {
  const Options& java = login.java;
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

absl::Status MapKerberosLogin(const SaslSettings& sasl, KafkaLogin& out) {
  const Options& options = sasl.options;
  const std::string service =
      sasl.java.String("sasl.kerberos.service.name", options.String("serviceName", ""));
  if (service.empty()) {
    return sasl.java.Invalid(
        "sasl.kerberos.service.name",
        "is required for GSSAPI, the default `sasl.mechanism`; it is usually kafka");
  }
  const auto path = [&](const char* name) {
    return std::string(absl::StripPrefix(options.String(name, ""), "file:"));
  };
  KerberosIdentity identity = {options.String("principal", ""), path("keyTab"),
                               path("ticketCache")};
  if (absl::EqualsIgnoreCase(options.String("useKeyTab", ""), "false")) identity.keytab.clear();
  if (!identity.keytab.empty() && identity.principal.empty())
    return sasl.java.Invalid(kJaasKey, "gives a keyTab, but no principal");
  RETURN_IF_ERROR(
      sasl.CheckOwnIdentity(identity.keytab.empty() ? identity.ticket_cache : identity.keytab));
  if (!identity.ticket_cache.empty()) identity.ticket_cache.insert(0, "FILE:");
  out.kerberos = identity;
  out.properties["sasl.kerberos.service.name"] = service;
  // librdkafka then runs no kinit.
  out.properties["sasl.kerberos.min.time.before.relogin"] = "0";
  return sasl.RefuseOtherOptions({"useTicketCache", "storeKey", "doNotPrompt", "renewTGT",
                                  "renewTicket", "refreshKrb5Config", "isInitiator", "client",
                                  "debug"});
}

}  // namespace

absl::Status SaslSettings::CheckOwnIdentity(const std::string& file) const {
  if (limits == nullptr) return absl::OkStatus();
  if (!file.empty() && !limits->kafka_login_is_operators)
    RETURN_IF_ERROR(limits->CheckFile(kJaasKey, file));
  if (limits->brokers_are_operators) return absl::OkStatus();
  for (const std::string& broker : java.List("bootstrap.servers")) {
    const size_t colon = broker.find_last_not_of("0123456789");
    const bool has_port = colon != std::string::npos && broker[colon] == ':';
    const std::string host = has_port ? broker.substr(0, colon) : broker;
    RETURN_IF_ERROR(limits->CheckHost("producer.override.bootstrap.servers", host));
  }
  return absl::OkStatus();
}

absl::Status SaslSettings::RefuseOtherOptions(std::initializer_list<const char*> harmless) const {
  for (const char* name : harmless) options.Find(name);
  const std::vector<std::string> rest = options.UnaskedKeys();
  if (rest.empty()) return absl::OkStatus();
  return java.Invalid(
      kJaasKey, absl::StrCat("walpost cannot apply the option `", rest.front(), "`; remove it"));
}

absl::Status MapSaslSettings(const Options& java, const KafkaLibrary& library,
                             const IdentityLimits* limits, KafkaLogin& out) {
  ASSIGN_OR_RETURN(const std::string mechanism,
                   java.Word("sasl.mechanism", "GSSAPI",
                             {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER",
                              "AWS_MSK_IAM", "GSSAPI"}));
  const bool scram = absl::StartsWith(mechanism, "SCRAM");
  const bool password = scram || mechanism == "PLAIN";
  const bool msk = mechanism == "AWS_MSK_IAM";
  out.properties["sasl.mechanism"] = msk ? "OAUTHBEARER" : mechanism;
  // Timers of Java's login thread, and its way to run kinit.
  for (const char* prefix : {"sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.",
                             "sasl.login.read.", "sasl.kerberos."}) {
    java.Scope(prefix).All();
  }
  ASSIGN_OR_RETURN(const SaslSettings sasl, ReadJaas(java, limits, /*required=*/password));
  if (mechanism == "GSSAPI") return MapKerberosLogin(sasl, out);
  if (!password) return MapTokenLogin(sasl, msk, out);
  RETURN_IF_ERROR(MapPasswordLogin(sasl, out.properties));
  if (scram && library.version < kFirstVersionWithScramForKafka4) {
    return java.Invalid("sasl.mechanism",
                        absl::StrCat("SCRAM needs librdkafka 2.6.1 or later to log in to Kafka 4, "
                                     "and this is ",
                                     LibraryVersionText(library),
                                     "; use the archive that tools/archive builds, or Debian 13"));
  }
  return absl::OkStatus();
}

}  // namespace walpost

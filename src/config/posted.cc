#include "walpost/config/posted.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/keys.h"
#include "walpost/config/providers.h"

namespace walpost {
namespace {

// Anything shorter would be found inside ordinary words and numbers.
constexpr size_t kShortestHiddenValue = 4;

// From the key that is shown to the real one. Keys that differ only in their salts are numbered.
Properties RealKeys(const Properties& config) {
  Properties real_keys;
  std::map<std::string, int> uses;
  for (const auto& [key, value] : config) {
    const std::string shown = WithoutSalt(key);
    const int use = ++uses[shown];
    real_keys[use == 1 ? shown : absl::StrCat(shown, use)] = key;
  }
  return real_keys;
}

bool IsDatabaseKey(absl::string_view key) {
  return absl::StrContains(key, "database.") || absl::StrContains(key, "driver.");
}

// Whom a key is about: the database, one converter's registry, or Kafka.
absl::string_view PartyOf(absl::string_view key) {
  for (const char* converter : {"key.converter", "value.converter", "header.converter"}) {
    if (absl::StartsWith(key, converter)) return converter;
  }
  return IsDatabaseKey(key) ? "database" : "kafka";
}

// Whether a key says which server gets the secret of `secret_key`, or how that server proves who it
// is.
bool ChoosesDestination(absl::string_view key, absl::string_view secret_key) {
  if (PartyOf(key) != PartyOf(secret_key) || key == secret_key) return false;
  const std::string lower = absl::AsciiStrToLower(key);
  const auto has = [&](absl::string_view word) { return absl::StrContains(lower, word); };
  if (has("ssl") || has(".tls.")) {
    return !has("password") && !has("keystore") && !has("sslkey") && !has("sslcert") &&
           !has("client-");
  }
  if (IsDatabaseKey(key)) return has("host") || has(".port") || has("channelbinding") || has("gss");
  // Strimzi's login module names its token endpoint among its options.
  if (has("jaas")) return absl::StrContains(secret_key, "sasl.oauthbearer.");
  return has("bootstrap.servers") || has("security.protocol") || has("sasl.mechanism") ||
         has(".url") || has("endpoint") || has("proxy.") || has(".realm");
}

// A key that differs between the two, and so may send the secret of `secret_key` somewhere else.
std::optional<std::string> ChangedDestination(absl::string_view secret_key,
                                              const Properties& before, const Properties& after) {
  for (const auto& [one, other] : {std::pair(&before, &after), std::pair(&after, &before)}) {
    for (const auto& [key, value] : *one) {
      if (!ChoosesDestination(key, secret_key)) continue;
      // The signal consumer takes another client's login only to that client's own brokers.
      if (absl::StartsWith(key, "signal.") && !absl::StartsWith(secret_key, "signal.")) continue;
      if (!other->contains(key) || other->at(key) != value) return key;
    }
  }
  return std::nullopt;
}

}  // namespace

bool HoldsSecret(absl::string_view key, absl::string_view value, bool key_is_known) {
  return IsSecretKey(key) || !key_is_known ||
         (absl::StrContains(value, "://") && absl::StrContains(value, '@'));
}

std::string WithoutSalt(const std::string& key) {
  const std::string mark = ".with.salt.";
  const size_t salt = key.find(mark);
  return salt == std::string::npos ? key : key.substr(0, salt + mark.size()) + kMask;
}

Properties MaskSecrets(const Properties& config) {
  static const Regex kReference = *Regex::Compile(R"(\s*+\$\{[A-Za-z_][\w.-]*+(:[^{}]*+)?\}\s*+)");
  Properties masked;
  for (const auto& [shown, key] : RealKeys(config)) {
    const std::string& value = config.at(key);
    const bool hidden = HoldsSecret(key, value, FindKeyRule(key) != nullptr);
    masked[shown] = hidden && !kReference.Matches(value) ? kMask : value;
  }
  return masked;
}

absl::StatusOr<Properties> RestoreSecrets(const Properties& posted, const Properties& stored) {
  const Properties real_keys = RealKeys(stored);
  Properties restored;
  for (const auto& [key, value] : posted) {
    const auto real = real_keys.find(key);
    if (real != real_keys.end()) {
      restored[real->second] = value == kMask ? stored.at(real->second) : value;
    } else if (absl::StrContains(key, kMask) ||
               (value == kMask && HoldsSecret(key, value, FindKeyRule(key) != nullptr))) {
      return Options().Invalid(
          key, "is masked, and this connector has no stored secret for it; write the real one");
    } else {
      restored[key] = value;
    }
  }
  // Whoever sends the mask back need not know the secret, and must not get it sent to a server of
  // their own.
  for (const auto& [key, value] : posted) {
    // A URL is masked too, if it has a login in it.
    const auto real = restored.find(key);
    const bool is_secret =
        IsSecretKey(key) ||
        (real != restored.end() && HoldsSecret(key, real->second, /*key_is_known=*/true));
    if (value != kMask || !is_secret) continue;
    if (const std::optional<std::string> changed = ChangedDestination(key, stored, restored)) {
      return Options().Invalid(key, absl::StrCat("is masked, but `", *changed,
                                                 "` has changed, and a stored secret goes only "
                                                 "where it went before; write the real one"));
    }
  }
  return restored;
}

absl::Status CheckInheritedSecrets(const Properties& operators, const Properties& connector) {
  for (const auto& [key, value] : operators) {
    const bool inherited = connector.contains(key) && connector.at(key) == value;
    if (!inherited || !IsSecretKey(key) || IsDatabaseKey(key)) continue;
    if (const std::optional<std::string> changed = ChangedDestination(key, operators, connector)) {
      return Options().Invalid(
          *changed,
          absl::StrCat("differs from the worker's, whose secrets go only to its own servers; set `",
                       key, "` too"));
    }
  }
  return absl::OkStatus();
}

IdentityLimits LimitIdentity(const Properties& operators, const Properties& connector,
                             const Allowance& allowance) {
  const auto same = [&](const std::string& prefix) {
    return Options(operators).Scope("producer.override." + prefix).All() ==
           Options(connector).Scope("producer.override." + prefix).All();
  };
  return {.allowance = allowance,
          .brokers_are_operators =
              same("bootstrap.servers") && same("security.protocol") && same("ssl."),
          .kafka_login_is_operators = same("sasl.")};
}

absl::StatusOr<Properties> CheckReferences(const ConfigSources& sources, const SecretStores& stores,
                                           Properties* unresolved) {
  ASSIGN_OR_RETURN(const Properties worker, ReadWorkerFile(sources));
  for (const auto& [key, value] : sources.posted.value_or(Properties())) {
    // A path would end there for the system, but not for the check against the allowed ones.
    if (absl::StrContains(value, '\0')) return Options().Invalid(key, "holds a NUL character");
  }
  ASSIGN_OR_RETURN(ConfigProviders providers,
                   ConfigProviders::Create(Options(worker), /*offline=*/false, stores));
  providers.Restrict(sources.allowance);
  Properties resolved = sources.posted.value_or(Properties());
  // --set replaces these before any provider is asked.
  for (const std::string& entry : sources.overrides)
    resolved.erase(entry.substr(0, entry.find('=')));
  const Properties written = resolved;
  ASSIGN_OR_RETURN(const std::set<std::string> referring, providers.Resolve(resolved, unresolved));
  Properties references;
  for (const std::string& key : referring) {
    const std::string value(absl::StripAsciiWhitespace(resolved[key]));
    if (!IsSecretKey(key) && value.size() >= kShortestHiddenValue)
      references[value] = written.at(key);
  }
  return references;
}

}  // namespace walpost

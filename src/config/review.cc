#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/nearest.h"
#include "walpost/config/keys.h"
#include "walpost/config/load.h"

namespace walpost {
namespace {

constexpr size_t kMaxUnknownKeyWarnings = 50;

// The empty string if nothing is near.
std::string NearestKey(const std::string& key, const Options& options) {
  absl::string_view producer_key = key;
  absl::ConsumePrefix(&producer_key, "producer.");
  std::string moved = absl::StrCat("producer.override.", producer_key);
  if (FindKeyRule(moved) != nullptr) return moved;
  std::set<std::string> known = options.AskedKeys();
  for (const KeyRule& rule : KeyRules()) {
    if (!absl::EndsWith(rule.key, "*")) known.emplace(rule.key);
  }
  known.erase(key);
  NearestName nearest(key, std::clamp<size_t>(key.size() / 4, 2, 7));
  for (const std::string& candidate : known) nearest.Consider(candidate);
  return nearest.name();
}

// Why a key under a transform, a predicate or a converter went unread, if its owner is not in use.
std::optional<std::string> UnusedOwner(const std::string& key, const Options& options) {
  const std::vector<std::string> parts = absl::StrSplit(key, absl::MaxSplits('.', 2));
  if (parts.size() < 3) return std::nullopt;
  if (parts[0] == "transforms" || parts[0] == "predicates") {
    const std::vector<std::string> aliases = options.List(parts[0]);
    if (std::find(aliases.begin(), aliases.end(), parts[1]) == aliases.end()) {
      return absl::StrCat("`", parts[0], "` does not list ", parts[1]);
    }
    if (parts[0] == "predicates" &&
        !options.AskedKeys().contains(absl::StrCat("predicates.", parts[1], ".type"))) {
      return absl::StrCat("no transform names ", parts[1], " as its `predicate`");
    }
  } else if (const std::string converter = parts[0] + ".converter";
             parts[1] == "converter" && FindKeyRule(converter) != nullptr &&
             options.String(converter, "").empty()) {
    return absl::StrCat("the connector names no `", converter,
                        "`, so the worker's converter and its settings apply, as in Kafka Connect");
  }
  return std::nullopt;
}

std::string UnknownKeyWarning(const std::string& key, const std::string& value,
                              const Options& options) {
  if (const std::optional<std::string> reason = UnusedOwner(key, options)) {
    return absl::StrCat("`", key, "` is ignored: ", *reason);
  }
  if (absl::EndsWith(key, ".converter.schemas.enable")) {
    return absl::StrCat("`", key, "` is ignored: only JsonConverter has that setting");
  }
  // Such a "key" is usually the rest of a value, perhaps a secret, that lost its backslash.
  if (!absl::StrContains(key, '.') && value.find_first_not_of('=') == std::string::npos) {
    return "a line with a key but no value is ignored";
  }
  const std::string nearest = NearestKey(key, options);
  return absl::StrCat("`", key, "` is unknown here, and is ignored",
                      nearest.empty() ? "" : absl::StrCat("; did you mean `", nearest, "`?"));
}

// JSON has no comments, so people write them as keys.
bool IsCommentKey(absl::string_view key) {
  return absl::StartsWith(key, "//") || absl::StartsWith(key, "#") || absl::StartsWith(key, "_");
}

// Under these prefixes, the transform, converter or setting in use says which keys exist.
bool HasOpenEndedKeys(const KeyRule& rule) {
  return rule.support == KeySupport::kHonoured && absl::EndsWith(rule.key, "*") &&
         !absl::StartsWith(rule.key, "column.");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReviewUnreadKeys(const Settings& settings) {
  const Options& options = settings.options;
  const Properties& values = options.Written();
  std::vector<std::string> warnings;
  std::vector<std::string> without_effect;
  size_t unknown = 0;
  for (const std::string& key : options.UnaskedKeys()) {
    const std::string& value = values.at(key);
    const KeyRule* rule = FindKeyRule(key);
    // The keys of a predicate that no transform names get the warning.
    if (IsCommentKey(key) || key == "predicates" || (rule != nullptr && IsNeutral(*rule, value)))
      continue;
    if (rule == nullptr || HasOpenEndedKeys(*rule)) {
      if (++unknown > kMaxUnknownKeyWarnings) continue;
      warnings.push_back(UnknownKeyWarning(key, value, options));
    } else if (rule->support == KeySupport::kWithoutEffect) {
      without_effect.push_back(key);
    } else {
      return options.Invalid(
          key, rule->cure.empty() ? "this value is not supported; remove the key" : rule->cure);
    }
  }
  if (unknown > kMaxUnknownKeyWarnings) {
    warnings.push_back(
        absl::StrCat(unknown - kMaxUnknownKeyWarnings, " more unknown keys are ignored"));
  }
  if (!without_effect.empty()) {
    warnings.push_back(
        absl::StrCat("without effect in walpost: `", absl::StrJoin(without_effect, "`, `"), "`"));
  }
  return warnings;
}

}  // namespace walpost

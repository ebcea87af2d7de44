#include "walpost/config/table_settings.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr absl::string_view kReselectPackage = "io.debezium.processors.reselect.";
constexpr char kIdentitiesKey[] = "replica.identity.autoset.values";

bool IsReselectClass(absl::string_view written, absl::string_view name) {
  return absl::EqualsIgnoreCase(written, name) ||
         absl::EqualsIgnoreCase(written, absl::StrCat(kReselectPackage, name));
}

absl::StatusOr<Reselection> ReadReselection(const Options& options, Settings& settings) {
  ASSIGN_OR_RETURN(const std::string type, options.Required("type"));
  if (!IsReselectClass(type, "ReselectColumnsPostProcessor")) {
    return options.Invalid(
        "type", absl::StrCat("the post-processor ", type, " is not supported; walpost has only ",
                             kReselectPackage, "ReselectColumnsPostProcessor"));
  }
  const Options reselect = options.Scope("reselect.");
  Reselection rule;
  ASSIGN_OR_RETURN(rule.columns, ReadNameFilter(reselect, "columns"));
  ASSIGN_OR_RETURN(rule.unchanged_values, reselect.Boolean("unavailable.values", true));
  ASSIGN_OR_RETURN(rule.null_values, reselect.Boolean("null.values", true));
  ASSIGN_OR_RETURN(rule.by_record_key, reselect.Boolean("use.event.key", false));
  ASSIGN_OR_RETURN(rule.must_find, reselect.Choice("error.handling.mode", false,
                                                   {{"warn", false}, {"fail", true}}));
  ASSIGN_OR_RETURN(const bool caches, reselect.Boolean("cache.enabled", false));
  if (caches) {
    settings.warnings.push_back(
        absl::StrCat("`", reselect.FullKey("cache.enabled"),
                     "` is without effect: walpost reads the row each time"));
  }
  reselect.Scope("cache.").All();
  return rule;
}

absl::StatusOr<IdentityRule> ReadIdentityRule(const Options& options, absl::string_view entry) {
  const size_t colon = std::min(entry.rfind(':'), entry.size());
  const std::vector<std::string> words = absl::StrSplit(
      entry.substr(std::min(colon + 1, entry.size())), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const std::string kind = words.empty() ? "" : absl::AsciiStrToLower(words[0]);
  const bool is_plain = kind == "default" || kind == "full" || kind == "nothing";
  if (colon == 0 || !(is_plain ? words.size() == 1 : kind == "index" && words.size() == 2)) {
    return options.Invalid(kIdentitiesKey,
                           absl::StrCat("'", entry,
                                        "' must be a pattern for schema.table, a colon, and "
                                        "DEFAULT, FULL, NOTHING or INDEX with its name"));
  }
  const absl::StatusOr<Regex> tables =
      Regex::Compile(absl::StripAsciiWhitespace(entry.substr(0, colon)), Regex::Case::kInsensitive);
  if (!tables.ok()) return options.Invalid(kIdentitiesKey, tables.status().message());
  return IdentityRule{*tables, kind[0], is_plain ? "" : FoldIdentifier(words[1])};
}

}  // namespace

std::string FoldIdentifier(const std::string& name) {
  const bool quoted = name.size() > 1 && name.front() == '"' && name.back() == '"';
  return quoted ? name.substr(1, name.size() - 2) : absl::AsciiStrToLower(name);
}

absl::Status ReadTableSettings(Settings& settings) {
  const Options& options = settings.options;
  for (const std::string& alias : options.List("post.processors")) {
    // Older versions of Debezium keep a post-processor's keys under its bare alias.
    const Options current = options.Scope(absl::StrCat("post.processors.", alias, "."));
    const Options older = options.Scope(alias + ".");
    const bool is_older = !current.Find("type") && options.Written().contains(alias + ".type");
    ASSIGN_OR_RETURN(settings.reselections.emplace_back(),
                     ReadReselection(is_older ? older : current, settings));
  }
  for (const std::string& entry : options.List(kIdentitiesKey)) {
    ASSIGN_OR_RETURN(settings.database.identities.emplace_back(), ReadIdentityRule(options, entry));
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/settings.h"

namespace walpost {
namespace {

// Splits at commas, as Debezium does: "\," is a comma inside a pattern.
std::vector<std::string> SplitPatterns(absl::string_view list) {
  std::vector<std::string> patterns(1);
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == ',') {
      patterns.emplace_back();
      continue;
    }
    if (absl::StartsWith(list.substr(i), "\\,")) ++i;
    patterns.back().push_back(list[i]);
  }
  for (std::string& pattern : patterns) absl::StripAsciiWhitespace(&pattern);
  std::erase(patterns, "");
  return patterns;
}

bool AnyMatches(const std::vector<Regex>& patterns, absl::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const Regex& pattern) { return pattern.Matches(name); });
}

}  // namespace

absl::StatusOr<std::vector<Regex>> ReadPatterns(const Options& options, absl::string_view key,
                                                Regex::Case letter_case) {
  std::vector<Regex> patterns;
  for (const std::string& pattern : SplitPatterns(options.String(key, ""))) {
    absl::StatusOr<Regex> regex = Regex::Compile(pattern, letter_case);
    if (!regex.ok()) return options.Invalid(key, regex.status().message());
    patterns.push_back(*std::move(regex));
  }
  return patterns;
}

bool NameFilter::Allows(absl::string_view name) const {
  return (include.empty() || AnyMatches(include, name)) && !AnyMatches(exclude, name);
}

absl::StatusOr<NameFilter> ReadNameFilter(const Options& options, absl::string_view prefix) {
  const std::string include_key = absl::StrCat(prefix, ".include.list");
  const std::string exclude_key = absl::StrCat(prefix, ".exclude.list");
  NameFilter filter;
  ASSIGN_OR_RETURN(filter.include, ReadPatterns(options, include_key));
  ASSIGN_OR_RETURN(filter.exclude, ReadPatterns(options, exclude_key));
  if (!filter.include.empty() && !filter.exclude.empty()) {
    return options.Invalid(exclude_key, absl::StrCat("cannot be used together with `",
                                                     options.FullKey(include_key), "`; keep one"));
  }
  return filter;
}

bool TableFilter::IsSignalTable(absl::string_view schema, absl::string_view table) const {
  return !signal_tables.empty() && AnyMatches(signal_tables, absl::StrCat(schema, ".", table));
}

bool TableFilter::Captures(absl::string_view schema, absl::string_view table) const {
  // PostgreSQL reserves the prefix "pg_" for its own schemas.
  if (absl::StartsWith(schema, "pg_") || schema == "information_schema") return false;
  // PostGIS's own table, which Debezium counts as built in.
  if (table == "spatial_ref_sys") return false;
  if (IsSignalTable(schema, table)) return true;
  return schemas.Allows(schema) && tables.Allows(absl::StrCat(schema, ".", table));
}

}  // namespace walpost

// CheckTableLists() and CheckColumnLists(), of checks.h.
#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "walpost/base/nearest.h"
#include "walpost/config/posted.h"
#include "walpost/ops/checks.h"

namespace walpost {
namespace {

using KnownNames = std::set<std::string>;

constexpr int kMostEntriesWarnedOf = 20;

absl::string_view LastPart(absl::string_view name) { return name.substr(name.rfind('.') + 1); }

// Empty if nothing is near.
std::string NameMeantBy(const Regex& entry, const KnownNames& names) {
  const std::string written = absl::StrReplaceAll(entry.pattern(), {{"\\", ""}, {"\"", ""}});
  NearestName nearest(written, std::max<size_t>(2, LastPart(written).size() / 2));
  for (const std::string& name : names) nearest.Consider(name);
  if (!nearest.name().empty()) return nearest.name();
  // The schema is missing or wrong, or the database's name stands before it.
  NearestName last(LastPart(written), LastPart(written).size() / 4);
  for (const std::string& name : names) last.Consider(LastPart(name));
  const auto found = absl::c_find_if(
      names, [&](const std::string& name) { return LastPart(name) == last.name(); });
  return found == names.end() ? "" : *found;
}

void CheckEntries(const std::string& key, const std::vector<Regex>& entries,
                  const KnownNames& names, absl::string_view kind, Report& report) {
  int unmatched = 0;
  for (const Regex& entry : entries) {
    if (absl::c_any_of(names, [&](const std::string& name) { return entry.Matches(name); }) ||
        ++unmatched > kMostEntriesWarnedOf) {
      continue;
    }
    const std::string meant = NameMeantBy(entry, names);
    report.Add(Report::Level::kWarn, "list",
               absl::StrCat("`", key, "`: ", entry.pattern(), " matches no ", kind,
                            meant.empty() ? "" : absl::StrCat("; did you mean ", meant, "?")));
  }
  if (unmatched <= kMostEntriesWarnedOf) return;
  report.Add(Report::Level::kWarn, "list",
             absl::StrCat("`", key, "`: ", unmatched - kMostEntriesWarnedOf,
                          " more entries match no ", kind));
}

void CheckFilter(const std::string& prefix, const NameFilter& filter, const KnownNames& names,
                 absl::string_view kind, Report& report) {
  CheckEntries(prefix + ".include.list", filter.include, names, kind, report);
  CheckEntries(prefix + ".exclude.list", filter.exclude, names, kind, report);
}

void AddEntry(absl::string_view pattern, std::vector<Regex>& entries) {
  absl::StatusOr<Regex> entry =
      Regex::Compile(absl::StripAsciiWhitespace(pattern), Regex::Case::kInsensitive);
  if (entry.ok()) entries.push_back(*std::move(entry));
}

}  // namespace

void CheckTableLists(const Settings& settings, const Inventory& inventory, Report& report) {
  KnownNames schemas;
  KnownNames tables;
  KnownNames captured;
  for (const auto& [oid, table] : inventory.tables()) {
    schemas.insert(table.schema);
    tables.insert(table.QualifiedName());
    if (inventory.ReportedAs(table) != nullptr) captured.insert(table.QualifiedName());
  }
  // A table that was renamed stays captured by its old name, and gets a warning of its own.
  for (const Inventory::Captured& table : inventory.captured()) {
    schemas.insert(table.reported.schema);
    tables.insert(table.reported.QualifiedName());
    captured.insert(table.reported.QualifiedName());
  }
  CheckFilter("schema", settings.capture.schemas, schemas, "schema that has a table", report);
  CheckFilter("table", settings.capture.tables, tables, "table", report);

  constexpr char kCaptured[] = "captured table";
  CheckEntries("snapshot.include.collection.list", settings.snapshot.tables.include, captured,
               kCaptured, report);
  std::vector<Regex> selected;
  for (const auto& [table, query] : settings.snapshot.selects) AddEntry(table, selected);
  CheckEntries("snapshot.select.statement.overrides", selected, captured, kCaptured, report);
  std::vector<Regex> identities;
  for (const IdentityRule& rule : settings.database.identities) identities.push_back(rule.tables);
  CheckEntries("replica.identity.autoset.values", identities, captured, kCaptured, report);
  std::vector<Regex> keyed;
  const std::string key_columns = settings.options.String("message.key.columns", "");
  for (const absl::string_view entry : absl::StrSplit(key_columns, ';', absl::SkipWhitespace()))
    AddEntry(entry.substr(0, entry.find(':')), keyed);
  CheckEntries("message.key.columns", keyed, captured, kCaptured, report);
}

void CheckColumnLists(const Settings& settings, const DatabaseSample& sample, Report& report) {
  KnownNames columns;
  for (const std::vector<Table>* tables : {&sample.tables, &sample.unsuitable_tables}) {
    for (const Table& table : *tables) {
      for (const Column& column : table.columns)
        columns.insert(absl::StrCat(table.QualifiedName(), ".", column.name));
    }
  }
  for (const auto& [key, value] : settings.options.Written()) {
    if (key != "column.include.list" && key != "column.exclude.list" &&
        !absl::StartsWith(key, "column.mask.") && !absl::StartsWith(key, "column.truncate.")) {
      continue;
    }
    CheckEntries(WithoutSalt(key),
                 ReadPatterns(settings.options, key).value_or(std::vector<Regex>()), columns,
                 "column of a captured table", report);
  }
}

}  // namespace walpost

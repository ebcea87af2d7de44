#include "walpost/postgres/publication_plan.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

using Captured = Inventory::Captured;

// Whether table.include.list spells out this very table, as opposed to a pattern that covers it.
bool IsNamed(const Settings& settings, const Captured& captured) {
  const std::vector<Regex>& patterns = settings.capture.tables.include;
  return std::any_of(patterns.begin(), patterns.end(), [&](const Regex& pattern) {
    return absl::EqualsIgnoreCase(absl::StrReplaceAll(pattern.pattern(), {{"\\", ""}}),
                                  captured.state.name);
  });
}

// ONLY keeps out tables that merely inherit from this one. Partitions always come along.
std::string Listed(const CatalogTable& table) {
  return absl::StrCat(table.partitioned ? "" : "ONLY ", table.SqlName());
}

std::string AddStatement(const Settings& settings, const std::vector<std::string>& tables) {
  return absl::StrCat("ALTER PUBLICATION ", QuoteIdentifier(settings.database.publication_name),
                      " ADD TABLE ", absl::StrJoin(tables, ", "), ";");
}

absl::Status NothingCaptured() {
  return absl::NotFoundError(
      "no table of this database matches the config; check table.include.list and "
      "schema.include.list, and create the table first");
}

absl::Status CheckLogged(const Settings& settings, const Inventory& inventory) {
  for (const Captured& captured : inventory.captured()) {
    if (captured.IsLogged() || !(IsNamed(settings, captured) || inventory.captured().size() == 1))
      continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the table ", captured.state.name,
                     " is unlogged, so its changes never reach the WAL; run: ALTER TABLE ",
                     captured.table.SqlName(), " SET LOGGED;"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ChooseOperations(const Settings& settings, const Inventory& inventory,
                                             bool only_inserts_needed) {
  const SkippedOperations& skipped = settings.skipped;
  const bool all_tables = settings.database.publication_mode == PublicationMode::kAllTables;
  const std::vector<Captured>& tables = inventory.captured();
  const auto keyless = std::find_if(tables.begin(), tables.end(), [](const Captured& captured) {
    return captured.IsLogged() && !captured.HasIdentity();
  });
  if (only_inserts_needed && (all_tables || keyless != tables.end())) return "insert";
  if (keyless != tables.end() && !(skipped.updates && skipped.deletes)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the table ", keyless->state.name,
        " has no replica identity, so publishing it would make the application's UPDATE and DELETE "
        "on it fail. "
        "Give it a primary key, leave it out with table.exclude.list, or run: ALTER TABLE ",
        keyless->table.SqlName(), " REPLICA IDENTITY FULL;"));
  }
  return absl::StrCat(skipped.inserts ? "" : "insert, ", skipped.updates ? "" : "update, ",
                      skipped.deletes ? "" : "delete, ", "truncate");
}

absl::StatusOr<std::string> CreateStatement(const Settings& settings, const Inventory& inventory,
                                            bool only_inserts_needed) {
  const DatabaseSettings& database = settings.database;
  std::vector<std::string> tables;
  // Changes then carry the parent's name, even after their partition is dropped.
  bool parent_stands_for_partitions = false;
  for (const Captured& captured : inventory.captured()) {
    if (captured.IsLogged()) tables.push_back(Listed(captured.table));
    parent_stands_for_partitions |=
        captured.table.partitioned && (!captured.leaves.empty() || IsNamed(settings, captured));
  }
  std::string target = absl::StrCat(" FOR TABLE ", absl::StrJoin(tables, ", "));
  if (database.publication_mode == PublicationMode::kAllTables) {
    target = " FOR ALL TABLES";
  } else if (database.publication_mode == PublicationMode::kNoTables) {
    target = "";
  } else if (tables.empty()) {
    // Logical messages need no table, and a config may leave every table out for them.
    if (database.publication_mode == PublicationMode::kFiltered &&
        !settings.capture.tables.include.empty())
      return NothingCaptured();
    target = "";
  }
  ASSIGN_OR_RETURN(const std::string operations,
                   ChooseOperations(settings, inventory, only_inserts_needed));
  const bool via_root = database.publish_via_partition_root.value_or(parent_stands_for_partitions);
  return absl::StrCat("CREATE PUBLICATION ", QuoteIdentifier(database.publication_name), target,
                      " WITH (publish = '", operations, "'",
                      via_root ? ", publish_via_partition_root = true" : "", ");");
}

absl::Status CheckOperations(const Settings& settings, const PublicationRow& publication,
                             bool only_inserts_needed, PublicationPlan& plan) {
  const auto lacks = [&](char operation) {
    return !absl::StrContains(publication.operations, operation);
  };
  const std::string name = QuoteIdentifier(settings.database.publication_name);
  if (lacks('c') && !settings.skipped.inserts) {
    return absl::FailedPreconditionError(
        absl::StrCat("the publication ", name, " does not publish inserts; run: ALTER PUBLICATION ",
                     name, " SET (publish = 'insert", lacks('u') ? "" : ", update",
                     lacks('d') ? "" : ", delete", lacks('t') ? "" : ", truncate", "');"));
  }
  if (!only_inserts_needed &&
      ((lacks('u') && !settings.skipped.updates) || (lacks('d') && !settings.skipped.deletes))) {
    plan.warnings.push_back(absl::StrCat(
        "the publication ", name, " leaves out updates or deletes, so they yield no events"));
  }
  return absl::OkStatus();
}

absl::StatusOr<PublicationPlan> PlanForExisting(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed) {
  PublicationPlan plan;
  RETURN_IF_ERROR(CheckOperations(settings, inventory.publication(), only_inserts_needed, plan));
  std::vector<std::string> to_add;
  std::vector<std::string> left_out;
  bool must_add = false;
  for (const Captured& captured : inventory.captured()) {
    if (captured.table.row_filtered)
      plan.warnings.push_back(
          absl::StrCat("the publication has a row filter on ", captured.state.name));
    if (captured.state.addable) to_add.push_back(Listed(captured.table));
    if (captured.state.addable || captured.state.published || !captured.IsLogged()) continue;
    left_out.push_back(Listed(captured.table));
    must_add |= IsNamed(settings, captured);
  }
  if (!to_add.empty()) plan.sql = AddStatement(settings, to_add);
  if (left_out.empty()) return plan;
  const std::string problem = absl::StrCat(
      "the publication leaves out tables that the config captures. Take them out of the config, or "
      "let their owner "
      "make sure that each has a replica identity and run: ",
      AddStatement(settings, left_out));
  if (must_add && settings.database.publication_mode != PublicationMode::kNoTables)
    return absl::FailedPreconditionError(problem);
  plan.warnings.push_back(problem);
  return plan;
}

}  // namespace

absl::StatusOr<PublicationPlan> PlanPublication(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed) {
  RETURN_IF_ERROR(CheckLogged(settings, inventory));
  PublicationPlan plan;
  if (inventory.publication().oid != 0) {
    ASSIGN_OR_RETURN(plan, PlanForExisting(settings, inventory, only_inserts_needed));
  } else {
    ASSIGN_OR_RETURN(plan.sql, CreateStatement(settings, inventory, only_inserts_needed));
    if (settings.database.publication_mode == PublicationMode::kDisabled) {
      return absl::NotFoundError(
          absl::StrCat("the publication does not exist, and publication.autocreate.mode is "
                       "disabled. The tables' owner must run: ",
                       plan.sql));
    }
  }
  if (inventory.captured().empty())
    plan.warnings.emplace_back(
        "no table matches the config yet; check table.include.list if one should");
  return plan;
}

std::string MissingGrants(const Inventory& inventory, const Settings& settings,
                          const std::string& role) {
  std::set<std::string> schemas;
  std::vector<std::string> tables;
  for (const Captured& captured : inventory.captured()) {
    if (captured.table.readable || captured.leaves.empty()) continue;
    if (settings.snapshot.mode == SnapshotMode::kNoData ||
        !settings.snapshot.tables.Allows(captured.state.name))
      continue;
    schemas.insert(QuoteIdentifier(captured.table.schema));
    tables.push_back(captured.table.SqlName());
  }
  if (tables.empty()) return "";
  return absl::StrCat("GRANT USAGE ON SCHEMA ", absl::StrJoin(schemas, ", "), " TO ",
                      QuoteIdentifier(role), "; GRANT SELECT ON ", absl::StrJoin(tables, ", "),
                      " TO ", QuoteIdentifier(role), ";");
}

}  // namespace walpost

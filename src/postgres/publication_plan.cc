#include "walpost/postgres/publication_plan.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/postgres/snapshot_query.h"

namespace walpost {
namespace {

using Captured = Inventory::Captured;
using Faults = std::vector<absl::Status>;

// Whether table.include.list spells out this very table, as opposed to a pattern that covers it.
bool IsNamed(const Settings& settings, const CatalogTable& table) {
  return absl::c_any_of(settings.capture.tables.include, [&](const Regex& pattern) {
    return absl::EqualsIgnoreCase(absl::StrReplaceAll(pattern.pattern(), {{"\\", ""}}),
                                  table.QualifiedName());
  });
}

// Whether the config captures tables by a pattern, and so also tables that do not exist yet. A dot
// is taken to mean itself. With no list and no table, it is for logical messages alone.
bool CapturesByPattern(const Settings& settings, const Inventory& inventory) {
  const std::vector<Regex>& patterns = settings.capture.tables.include;
  if (patterns.empty()) return !inventory.captured().empty();
  return absl::c_any_of(patterns, [](const Regex& regex) {
    const std::string pattern = absl::StrReplaceAll(regex.pattern(), {{"\\.", "."}});
    return pattern.find_first_of("*+?[{\\") != std::string::npos;
  });
}

// An outbox's rows may be deleted at once, so a snapshot cannot make up for the time that a new one
// spends outside the publication. Publishing the inserts of all tables leaves no such time, and
// needs no replica identity of any.
bool PublishesAllTables(const Settings& settings, const Inventory& inventory,
                        bool only_inserts_needed) {
  const PublicationMode mode = settings.database.publication_mode;
  return mode == PublicationMode::kAllTables ||
         (mode == PublicationMode::kUnset && only_inserts_needed &&
          CapturesByPattern(settings, inventory));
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

void CheckLogged(const Settings& settings, const Inventory& inventory, Faults& faults) {
  for (const Captured& captured : inventory.captured()) {
    if (captured.IsLogged() ||
        !(IsNamed(settings, captured.table) || inventory.captured().size() == 1))
      continue;
    faults.push_back(absl::FailedPreconditionError(
        absl::StrCat("the table ", captured.table.QualifiedName(),
                     " is unlogged, so its changes never reach the WAL; run: ALTER TABLE ",
                     SqlName(captured.table), " SET LOGGED;")));
  }
}

// The tables that a publication of updates and deletes would break. Of those that are not captured
// it gives only one, since one setting spares them all.
std::vector<const CatalogTable*> FindWithoutIdentity(const Inventory& inventory, bool all_tables) {
  std::vector<const CatalogTable*> found;
  for (const Captured& captured : inventory.captured()) {
    if (!captured.IsLogged() || captured.HasIdentity()) continue;
    const auto leaf = absl::c_find_if(captured.leaves, [](const CatalogTable& each) {
      return !each.has_identity || each.identity_is_generated;
    });
    found.push_back(leaf != captured.leaves.end() ? &*leaf : &captured.table);
  }
  for (const auto& [oid, table] : inventory.tables()) {
    if (all_tables && table.logged && !table.partitioned &&
        (!table.has_identity || table.identity_is_generated) &&
        inventory.ReportedAs(table) == nullptr) {
      found.push_back(&table);
      break;
    }
  }
  return found;
}

absl::Status KeylessFault(const CatalogTable& keyless, bool all_tables) {
  return absl::FailedPreconditionError(absl::StrCat(
      "the table ", keyless.QualifiedName(),
      keyless.has_identity ? " has a generated column in its replica identity"
                           : " has no replica identity",
      ", so publishing it would make the application's UPDATE and DELETE on it fail. ",
      all_tables
          ? "Set publication.autocreate.mode=filtered to publish only the captured tables. Or "
          : "Leave it out with table.exclude.list. Or ",
      keyless.has_identity
          ? "give it a primary key of plain columns and REPLICA IDENTITY DEFAULT, or create the "
            "publication yourself WITH (publish_generated_columns = stored)"
          : absl::StrCat("give it a primary key, or run: ALTER TABLE ", SqlName(keyless),
                         " REPLICA IDENTITY FULL;")));
}

std::string ChooseOperations(const Settings& settings, const Inventory& inventory,
                             bool only_inserts_needed, bool all_tables, Faults& faults) {
  const SkippedOperations& skipped = settings.skipped;
  const std::vector<const CatalogTable*> keyless = FindWithoutIdentity(inventory, all_tables);
  if (only_inserts_needed && (all_tables || !keyless.empty())) return "insert";
  if (!(skipped.updates && skipped.deletes)) {
    for (const CatalogTable* table : keyless) faults.push_back(KeylessFault(*table, all_tables));
  }
  return absl::StrCat(skipped.inserts ? "" : "insert, ", skipped.updates ? "" : "update, ",
                      skipped.deletes ? "" : "delete, ", "truncate");
}

std::string CreateStatement(const Settings& settings, const Inventory& inventory,
                            bool only_inserts_needed, Faults& faults) {
  const DatabaseSettings& database = settings.database;
  std::vector<std::string> tables;
  // Changes then carry the parent's name, even after their partition is dropped.
  bool parent_stands_for_partitions = false;
  for (const Captured& captured : inventory.captured()) {
    if (captured.IsLogged()) tables.push_back(OwnRowsOf(captured.table));
    parent_stands_for_partitions |= captured.table.partitioned &&
                                    (!captured.leaves.empty() || IsNamed(settings, captured.table));
  }
  std::string target = absl::StrCat(" FOR TABLE ", absl::StrJoin(tables, ", "));
  const bool all_tables = PublishesAllTables(settings, inventory, only_inserts_needed);
  if (all_tables) {
    target = " FOR ALL TABLES";
  } else if (database.publication_mode == PublicationMode::kNoTables) {
    target = "";
  } else if (tables.empty()) {
    // Logical messages need no table, and a config may leave every table out for them.
    if (database.publication_mode == PublicationMode::kFiltered &&
        !settings.capture.tables.include.empty())
      faults.push_back(NothingCaptured());
    target = "";
  }
  const std::string operations =
      ChooseOperations(settings, inventory, only_inserts_needed, all_tables, faults);
  const bool via_root = database.publish_via_partition_root.value_or(parent_stands_for_partitions);
  return absl::StrCat("CREATE PUBLICATION ", QuoteIdentifier(database.publication_name), target,
                      " WITH (publish = '", operations, "'",
                      via_root ? ", publish_via_partition_root = true" : "", ");");
}

// Another connector may have made the publication for its own, smaller needs.
absl::Status CheckOperations(const Settings& settings, const PublicationRow& publication,
                             bool only_inserts_needed) {
  const std::string needed = NeededOperations(settings, only_inserts_needed);
  std::string missing;
  std::vector<std::string> all;
  for (const auto& [operation, word] :
       {std::pair{'c', "insert"}, {'u', "update"}, {'d', "delete"}, {'t', "truncate"}}) {
    const bool published = absl::StrContains(publication.operations, operation);
    if (!published && absl::StrContains(needed, operation)) missing += operation;
    if (published || absl::StrContains(needed, operation)) all.emplace_back(word);
  }
  if (missing.empty()) return absl::OkStatus();
  const std::string name = QuoteIdentifier(settings.database.publication_name);
  return absl::FailedPreconditionError(absl::StrCat(
      "the publication ", name, " does not publish ", OperationsInWords(missing),
      ". Give this connector a publication.name of its own, or name those in skipped.operations. "
      "Or, "
      "if every table in the publication has a replica identity, run: ALTER PUBLICATION ",
      name, " SET (publish = '", absl::StrJoin(all, ", "), "');"));
}

absl::Status CheckPartitions(const Settings& settings, const Inventory& inventory) {
  for (const auto& [oid, table] : inventory.tables()) {
    if (table.parent == 0) continue;
    const CatalogTable* reported = inventory.ReportedAs(table);
    if (reported == nullptr && IsNamed(settings, table)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the publication has publish_via_partition_root, so the changes of ",
          table.QualifiedName(), " come as those of its parent. Capture the parent instead"));
    }
    if (reported != nullptr && reported != &table && !table.column_list.empty() &&
        !(inventory.publication().via_root && inventory.IsPublished(*reported))) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the publication has a column list for the partition ", table.QualifiedName(),
          ", which a snapshot of its parent could not keep to. Publish the parent with that list "
          "and "
          "publish_via_partition_root, or capture the partitions by their own names"));
    }
  }
  return absl::OkStatus();
}

PublicationPlan PlanForExisting(const Settings& settings, const Inventory& inventory,
                                bool only_inserts_needed, Faults& faults) {
  PublicationPlan plan;
  for (const absl::Status& status :
       {CheckOperations(settings, inventory.publication(), only_inserts_needed),
        CheckPartitions(settings, inventory)}) {
    if (!status.ok()) faults.push_back(status);
  }
  std::vector<std::string> to_add;
  std::vector<std::string> left_out;
  bool must_add = false;
  for (const Captured& captured : inventory.captured()) {
    if (captured.table.row_filtered)
      plan.warnings.push_back(
          absl::StrCat("the publication has a row filter on ", captured.table.QualifiedName()));
    if (captured.addable) to_add.push_back(OwnRowsOf(captured.table));
    if (captured.addable || captured.published || !captured.IsLogged()) continue;
    left_out.push_back(OwnRowsOf(captured.table));
    must_add |= IsNamed(settings, captured.table);
  }
  if (!to_add.empty()) plan.sql = AddStatement(settings, to_add);
  if (left_out.empty()) return plan;
  const std::string problem = absl::StrCat(
      "the publication leaves out tables that the config captures. Take them out of the config, or "
      "let their owner "
      "make sure that each has a replica identity and run: ",
      AddStatement(settings, left_out));
  if (must_add && settings.database.publication_mode != PublicationMode::kNoTables) {
    faults.push_back(absl::FailedPreconditionError(problem));
  } else {
    plan.warnings.push_back(problem);
  }
  return plan;
}

// The plan holds only if no fault is added.
PublicationPlan DraftPlan(const Settings& settings, const Inventory& inventory,
                          bool only_inserts_needed, Faults& faults) {
  CheckLogged(settings, inventory, faults);
  if (inventory.publication().oid != 0)
    return PlanForExisting(settings, inventory, only_inserts_needed, faults);
  const PublicationPlan plan = {
      .sql = CreateStatement(settings, inventory, only_inserts_needed, faults),
      .of_all_tables = PublishesAllTables(settings, inventory, only_inserts_needed)};
  if (settings.database.publication_mode == PublicationMode::kDisabled) {
    // While a table is at fault, the statement would leave it out or break its writers.
    faults.push_back(absl::NotFoundError(absl::StrCat(
        "the publication does not exist, and publication.autocreate.mode is disabled. ",
        faults.empty() ? plan.Instruction() : "Mend the tables before you create it")));
  }
  return plan;
}

bool IsInSnapshot(const Settings& settings, const Captured& captured) {
  return !captured.leaves.empty() && settings.snapshot.mode != SnapshotMode::kNoData &&
         settings.snapshot.tables.Allows(captured.reported.QualifiedName());
}

}  // namespace

std::string PublicationPlan::Instruction() const {
  return absl::StrCat(of_all_tables ? "A superuser" : "The tables' owner", " must run: ", sql);
}

absl::StatusOr<PublicationPlan> PlanPublication(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed) {
  Faults faults;
  PublicationPlan plan = DraftPlan(settings, inventory, only_inserts_needed, faults);
  if (!faults.empty()) return faults.front();
  if (HasWindowForNewOutboxes(settings, inventory, only_inserts_needed)) {
    plan.warnings.push_back(absl::StrCat(
        "there is a window in which events can be lost: the config captures outboxes by a pattern, "
        "and "
        "a new one is outside the publication until it is added, so an event that is inserted and "
        "deleted before then is never seen. Add each in the transaction that creates it, or use a "
        "publication FOR ALL TABLES WITH (publish = 'insert')"));
  }
  if (inventory.captured().empty())
    plan.warnings.emplace_back(
        "no table matches the config yet; check table.include.list if one should");
  return plan;
}

std::vector<absl::Status> FindPublicationFaults(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed) {
  Faults faults;
  DraftPlan(settings, inventory, only_inserts_needed, faults);
  return faults;
}

bool HasWindowForNewOutboxes(const Settings& settings, const Inventory& inventory,
                             bool only_inserts_needed) {
  const PublicationRow& publication = inventory.publication();
  const bool all_tables = publication.oid != 0
                              ? publication.all_tables
                              : PublishesAllTables(settings, inventory, only_inserts_needed);
  return only_inserts_needed && !all_tables && CapturesByPattern(settings, inventory);
}

absl::Status RowSecurityFault(const CatalogTable& table, const std::string& role) {
  return absl::PermissionDeniedError(absl::StrCat(
      "row-level security would hide rows of ", table.QualifiedName(),
      " from a snapshot. Set snapshot.mode=no_data, or an administrator must run: ALTER ROLE ",
      QuoteIdentifier(role), " BYPASSRLS;"));
}

absl::Status CheckSnapshotRights(const Inventory& inventory, const Settings& settings,
                                 const std::string& role) {
  const Faults faults = FindSnapshotFaults(inventory, settings, role);
  return faults.empty() ? absl::OkStatus() : faults.front();
}

std::vector<absl::Status> FindSnapshotFaults(const Inventory& inventory, const Settings& settings,
                                             const std::string& role) {
  Faults faults;
  if (const std::string grants = MissingGrants(inventory, settings, role); !grants.empty()) {
    faults.push_back(absl::PermissionDeniedError(
        absl::StrCat("this role cannot read the tables. Their owner must run: ", grants)));
  }
  // One statement cures this for all tables.
  const auto hidden = absl::c_find_if(inventory.captured(), [&](const Captured& captured) {
    return captured.table.row_security && IsInSnapshot(settings, captured);
  });
  if (hidden != inventory.captured().end()) faults.push_back(RowSecurityFault(hidden->table, role));
  return faults;
}

std::string MissingGrants(const Inventory& inventory, const Settings& settings,
                          const std::string& role) {
  std::set<std::string> schemas;
  std::vector<std::string> tables;
  for (const Captured& captured : inventory.captured()) {
    if (captured.table.readable || !IsInSnapshot(settings, captured)) continue;
    schemas.insert(QuoteIdentifier(captured.table.schema));
    tables.push_back(SqlName(captured.table));
  }
  if (tables.empty()) return "";
  return absl::StrCat("GRANT USAGE ON SCHEMA ", absl::StrJoin(schemas, ", "), " TO ",
                      QuoteIdentifier(role), "; GRANT SELECT ON ", absl::StrJoin(tables, ", "),
                      " TO ", QuoteIdentifier(role), ";");
}

}  // namespace walpost

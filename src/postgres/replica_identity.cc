#include "walpost/postgres/replica_identity.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/catalog_listing.h"

namespace walpost {
namespace {

// A partition has an index of its own for each of its parent's, under another name.
constexpr char kIdentityQuery[] = R"sql(
  SELECT c.relreplident, named.relname AS index, named.indisreplident,
         EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
           AS has_key,
         EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> ''
                 AND NOT attisdropped) AS has_generated
  FROM pg_class c LEFT JOIN LATERAL (
    SELECT x.relname, indisreplident FROM pg_index JOIN pg_class x ON x.oid = indexrelid
    WHERE indrelid = c.oid AND (x.relname = $2 OR EXISTS (
      SELECT FROM pg_partition_ancestors(x.oid) JOIN pg_class p ON p.oid = relid
      WHERE p.relname = $2))) named ON true
  WHERE c.oid = $1)sql";

constexpr char kIdentityUsersQuery[] = R"sql(
  SELECT pubname FROM pg_publication JOIN pg_publication_tables USING (pubname)
  WHERE (pubupdate OR pubdelete) AND (schemaname, tablename) IN (
    SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = $1::oid OR c.oid IN (SELECT relid FROM pg_partition_ancestors($1::oid))) LIMIT 1)sql";

absl::Status IdentityFault(const auto&... parts) {
  return absl::FailedPreconditionError(
      absl::StrCat("`replica.identity.autoset.values`: ", parts...));
}

absl::StatusOr<const IdentityRule*> FindIdentityRule(const Settings& settings,
                                                     const std::string& table) {
  const IdentityRule* found = nullptr;
  for (const IdentityRule& rule : settings.database.identities) {
    if (!rule.tables.Matches(table)) continue;
    if (found != nullptr && (found->identity != rule.identity || found->index != rule.index)) {
      return IdentityFault("both ", found->tables.pattern(), " and ", rule.tables.pattern(),
                           " match ", table, "; let only one of them");
    }
    found = &rule;
  }
  return found;
}

// Adds the table's alteration, if it needs one, and notes the outcome in `table`.
absl::Status PlanIdentity(Connection& connection, const IdentityRule& rule, CatalogTable& table,
                          std::map<uint32_t, IdentityPlan::Alteration>& alterations) {
  const std::string oid = absl::StrCat(table.oid);
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kIdentityQuery, {oid, rule.index}));
  if (rows.empty()) return Outage(table.QualifiedName(), " has just been dropped");
  const char wanted = rule.identity;
  if (wanted == 'i' && rows.IsNull(0, "index"))
    return IdentityFault(table.QualifiedName(), " has no index ", rule.index);
  if (rows.Text(0, "relreplident")[0] == wanted &&
      (wanted != 'i' || rows.Boolean(0, "indisreplident")))
    return absl::OkStatus();
  const std::string sql =
      absl::StrCat("ALTER TABLE ", SqlName(table), " REPLICA IDENTITY ",
                   wanted == 'i'   ? "USING INDEX " + QuoteIdentifier(rows.Text(0, "index"))
                   : wanted == 'f' ? "FULL"
                   : wanted == 'd' ? "DEFAULT"
                                   : "NOTHING",
                   ";");
  if (!table.partitioned) {
    table.has_identity = wanted == 'd' ? rows.Boolean(0, "has_key") : wanted != 'n';
    table.identity_is_generated = wanted == 'f' && connection.server_version() >= 180000 &&
                                  rows.Boolean(0, "has_generated") && !table.publishes_generated;
    // A column list must cover the identity, and none covers FULL.
    if (!table.has_identity || table.identity_is_generated ||
        (wanted == 'f' && !table.column_list.empty())) {
      ASSIGN_OR_RETURN(const Rows users, connection.Query(kIdentityUsersQuery, {oid}));
      if (!users.empty()) {
        return IdentityFault("after ", sql,
                             " the application's UPDATE and DELETE would fail, since ",
                             "the publication ", users.Text(0, "pubname"),
                             " publishes them; choose another identity");
      }
    }
  }
  if (!table.owned)
    return IdentityFault("this role may not alter the table. Its owner must run: ", sql);
  alterations[table.oid] = {sql, wanted};
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<IdentityPlan> PlanIdentities(Connection& connection, const Settings& settings,
                                            const Inventory& inventory) {
  std::map<uint32_t, IdentityPlan::Alteration> alterations;
  if (settings.database.identities.empty()) return IdentityPlan{alterations, inventory};
  std::map<uint32_t, CatalogTable> tables = inventory.tables();
  FormerNames former_names;
  for (const Inventory::Captured& captured : inventory.captured()) {
    const uint32_t oid = captured.table.oid;
    if (captured.reported != captured.table.table_name()) former_names[oid] = captured.reported;
    ASSIGN_OR_RETURN(const IdentityRule* rule,
                     FindIdentityRule(settings, captured.reported.QualifiedName()));
    if (rule != nullptr) RETURN_IF_ERROR(PlanIdentity(connection, *rule, tables[oid], alterations));
    // PostgreSQL logs a row by the identity of its partition, which does not follow the parent's.
    for (const CatalogTable& leaf : captured.leaves) {
      if (leaf.oid == oid) continue;
      ASSIGN_OR_RETURN(const IdentityRule* own, FindIdentityRule(settings, leaf.QualifiedName()));
      if (own == nullptr) own = rule;
      if (own != nullptr)
        RETURN_IF_ERROR(PlanIdentity(connection, *own, tables[leaf.oid], alterations));
    }
  }
  CatalogListing listing = {inventory.publication(), {}, inventory.format(), inventory.seen_at()};
  for (auto& [oid, table] : tables) listing.tables.push_back(std::move(table));
  return IdentityPlan{std::move(alterations),
                      Inventory(settings, std::move(listing), std::move(former_names))};
}

// ALTER TABLE needs the table to itself, and while it waits, so does everyone who comes after it.
absl::Status SetIdentities(Connection& connection, const IdentityPlan& plan) {
  for (const auto& [oid, alteration] : plan.alterations) {
    const absl::Status status =
        connection.Query("SET LOCAL lock_timeout = '1s'; " + alteration.sql).status();
    RETURN_IF_ERROR(Annotate(status, absl::StrCat("cannot run ", alteration.sql)));
    LogInfo("ran ", alteration.sql);
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/postgres/inventory.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kPublicationQuery[] = R"sql(
  SELECT oid, puballtables, pubviaroot, pg_has_role(pubowner, 'USAGE') AS owned,
         obj_description(oid, 'pg_publication') AS comment,
         concat(CASE WHEN pubinsert THEN 'c' END, CASE WHEN pubupdate THEN 'u' END,
                CASE WHEN pubdelete THEN 'd' END, CASE WHEN pubtruncate THEN 't' END) AS operations
  FROM pg_publication WHERE pubname = $1)sql";

// A partitioned table passes its primary key on to new partitions, but not REPLICA IDENTITY FULL.
constexpr char kTablesQuery[] = R"sql(
  SELECT c.oid, n.nspname, c.relname, h.inhparent, c.relkind = 'p' AS partitioned,
         c.relpersistence = 'p' AS logged, pg_has_role(c.relowner, 'USAGE') AS owned,
         has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS readable,
         (c.relreplident = 'f' AND c.relkind = 'r') OR EXISTS (
           SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate AND
             CASE WHEN c.relreplident = 'd' OR c.relkind = 'p' THEN i.indisprimary
                  WHEN c.relreplident = 'i' THEN i.indisreplident END) AS has_identity,
         greatest(c.reltuples, 0)::int8 AS estimated_rows, r.oid AS listing, )sql";
constexpr char kTablesFrom[] = R"sql(
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_inherits h ON h.inhrelid = c.oid AND c.relispartition
  LEFT JOIN pg_publication_rel r ON r.prrelid = c.oid AND r.prpubid = $1
  WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384)sql";
constexpr char kColumnsSince15[] = R"sql(
  r.prqual IS NOT NULL AS row_filtered,
  (SELECT oid FROM pg_publication_namespace WHERE pnpubid = $1 AND pnnspid = n.oid) AS schema_listing)sql";

}  // namespace

absl::StatusOr<Inventory> Inventory::Read(Connection& connection, const Settings& settings) {
  ASSIGN_OR_RETURN(const Rows found,
                   connection.Query(kPublicationQuery, {settings.database.publication_name}));
  const PublicationRow publication = {
      .oid = found.Oid(0, "oid"),
      .all_tables = found.Boolean(0, "puballtables"),
      .via_root = found.Boolean(0, "pubviaroot"),
      .owned = found.Boolean(0, "owned"),
      .made_by_walpost = found.Text(0, "comment") == kPublicationComment,
      .operations = found.Text(0, "operations")};
  const std::string query = absl::StrCat(
      kTablesQuery, connection.server_version() >= 150000 ? kColumnsSince15 : "0", kTablesFrom);
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Query(query, {absl::StrCat(publication.oid)}, absl::Minutes(1)));
  std::vector<CatalogTable> tables(rows.size());
  for (int i = 0; i < rows.size(); ++i) {
    tables[i] = {.oid = rows.Oid(i, "oid"),
                 .schema = rows.Text(i, "nspname"),
                 .name = rows.Text(i, "relname"),
                 .parent = rows.Oid(i, "inhparent"),
                 .partitioned = rows.Boolean(i, "partitioned"),
                 .logged = rows.Boolean(i, "logged"),
                 .has_identity = rows.Boolean(i, "has_identity"),
                 .owned = rows.Boolean(i, "owned"),
                 .readable = rows.Boolean(i, "readable"),
                 .row_filtered = rows.Boolean(i, "row_filtered"),
                 .listing = rows.Oid(i, "listing"),
                 .schema_listing = rows.Oid(i, "schema_listing"),
                 .estimated_rows = rows.Integer(i, "estimated_rows")};
  }
  return Inventory(settings, publication, tables);
}

Inventory::Inventory(const Settings& settings, PublicationRow publication,
                     const std::vector<CatalogTable>& tables)
    : settings_(&settings), publication_(std::move(publication)) {
  for (const CatalogTable& table : tables) tables_[table.oid] = table;
  std::map<std::string, Captured> by_name;
  for (const CatalogTable& table : tables) {
    const CatalogTable* reported = ReportedAs(table);
    if (reported == nullptr) continue;
    Captured& captured = by_name[reported->QualifiedName()];
    captured.table = *reported;
    if (!table.partitioned) captured.leaves.push_back(table);
  }
  for (auto& [name, captured] : by_name) {
    captured.state = StateOf(captured);
    captured_.push_back(std::move(captured));
  }
}

const CatalogTable* Inventory::Find(uint32_t oid) const {
  const auto found = tables_.find(oid);
  return found == tables_.end() ? nullptr : &found->second;
}

const CatalogTable* Inventory::ReportedAs(const CatalogTable& table) const {
  const CatalogTable* streamed_as = &table;
  for (const CatalogTable* up = Find(table.parent); up != nullptr && publication_.via_root;
       up = Find(up->parent)) {
    if (IsPublished(*up)) streamed_as = up;
  }
  const TableFilter& filter = settings_->capture;
  for (const CatalogTable* up = streamed_as; up != nullptr; up = Find(up->parent)) {
    if (filter.Captures(up->schema, up->name)) return up;
    // A partition that an exclude list names stays excluded.
    if (filter.tables.include.empty() && filter.schemas.include.empty()) break;
    if (!filter.tables.exclude.empty()) break;
  }
  return nullptr;
}

uint32_t Inventory::Membership(const CatalogTable& table) const {
  uint32_t membership = 0;
  // The outermost wins, so that listing a partition as well changes nothing.
  for (const CatalogTable* up = &table; up != nullptr; up = Find(up->parent)) {
    if (up->listing != 0) membership = up->listing;
    if (up->schema_listing != 0) membership = up->schema_listing;
  }
  return membership;
}

bool Inventory::MayExtendPublication() const {
  const PublicationMode mode = settings_->database.publication_mode;
  return !publication_.all_tables &&
         (mode == PublicationMode::kFiltered ||
          (mode == PublicationMode::kUnset && publication_.made_by_walpost));
}

CapturedTable Inventory::StateOf(const Captured& captured) const {
  const std::vector<CatalogTable>& leaves = captured.leaves;
  const bool covered =
      IsPublished(captured.table) ||
      (!leaves.empty() && std::all_of(leaves.begin(), leaves.end(),
                                      [&](const CatalogTable& leaf) { return IsPublished(leaf); }));
  const bool needs_identity = absl::StrContains(publication_.operations, 'u') ||
                              absl::StrContains(publication_.operations, 'd');
  const uint32_t membership = Membership(captured.table);
  return {.name = captured.table.QualifiedName(),
          .published = covered && captured.IsLogged(),
          .membership = membership,
          .listed = membership != 0 && membership == captured.table.listing,
          .addable = !covered && MayExtendPublication() && publication_.owned &&
                     captured.table.owned && captured.IsLogged() &&
                     (!needs_identity || captured.HasIdentity())};
}

Publication Inventory::Summary() const {
  Publication summary = {settings_->database.publication_name, publication_.oid,
                         publication_.operations};
  for (const Captured& captured : captured_) summary.tables.push_back(captured.state);
  return summary;
}

bool Inventory::Captured::IsLogged() const {
  return table.logged && std::all_of(leaves.begin(), leaves.end(),
                                     [](const CatalogTable& leaf) { return leaf.logged; });
}

bool Inventory::Captured::HasIdentity() const {
  return table.has_identity &&
         std::all_of(leaves.begin(), leaves.end(),
                     [](const CatalogTable& leaf) { return leaf.has_identity; });
}

}  // namespace walpost

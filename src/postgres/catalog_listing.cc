#include "walpost/postgres/catalog_listing.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Sessions print money under lc_monetary=C, which has two digits whatever the database's locale
// has.
constexpr char kFormatQuery[] = R"sql(
  SELECT scale(0::money::numeric) AS money_digits, set_config('lc_monetary', 'C', true)
  FROM (SELECT set_config('lc_monetary', NULL, true) OFFSET 0) AS own)sql";

// One row for each publication of the database. pubgencols exists from PostgreSQL 18 on.
constexpr char kPublicationsQuery[] = R"sql(
  SELECT oid, pubname = $1 AS is_ours, xmin, pubowner, puballtables, pubviaroot,
         (ctid::text::point)[0]::int8 * 65536 + (ctid::text::point)[1]::int8 AS place,
         pg_has_role(pubowner, 'USAGE') AS owned, obj_description(oid, 'pg_publication') AS comment,
         concat(CASE WHEN pubinsert THEN 'c' END, CASE WHEN pubupdate THEN 'u' END,
                CASE WHEN pubdelete THEN 'd' END, CASE WHEN pubtruncate THEN 't' END) AS operations,
         to_jsonb(p) ->> 'pubgencols' AS generated,
         EXISTS (SELECT FROM pg_shdepend d WHERE classid = p.tableoid AND objid = p.oid
                 AND d.xmin = p.xmin) AS owner_set_last
  FROM pg_publication p)sql";

// A partitioned table passes its primary key on to new partitions, but not REPLICA IDENTITY FULL.
constexpr char kTablesQuery[] = R"sql(
  SELECT c.oid, c.relnamespace, n.nspname, c.relname, h.inhparent, c.relkind = 'p' AS partitioned,
         c.relpersistence = 'p' AS logged, pg_has_role(c.relowner, 'USAGE') AS owned,
         has_schema_privilege(n.oid, 'USAGE') AND (has_table_privilege(c.oid, 'SELECT') OR (
           SELECT bool_and(has_column_privilege(c.oid, listed, 'SELECT'))
           FROM unnest(r.prattrs) AS listed)) AS readable,
         c.relrowsecurity AND row_security_active(c.oid) AS row_security,
         c.relkind = 'r' AND c.relhassubclass AND
           EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS inherited,
         (c.relreplident = 'f' AND c.relkind = 'r') OR i.indkey IS NOT NULL AS has_identity,
         {generated} AS identity_is_generated, {stamp} AS stamp,
         greatest(c.reltuples, 0)::int8 AS estimated_rows, r.prqual IS NOT NULL AS row_filtered,
         r.prattrs, r.oid AS listing, r.xid AS listing_xid, r.command AS listing_command,
         s.oid AS schema_listing, s.xid AS schema_xid, s.command AS schema_command
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_inherits h ON h.inhrelid = c.oid AND c.relispartition
  LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate AND
    CASE WHEN c.relreplident = 'd' OR c.relkind = 'p' THEN i.indisprimary
         WHEN c.relreplident = 'i' THEN i.indisreplident END
  LEFT JOIN (SELECT oid, prrelid, xmin AS xid, cmin AS command, {filters}
             FROM pg_publication_rel WHERE prpubid = $1) r ON r.prrelid = c.oid
  LEFT JOIN ({schemas}) s (oid, namespace, xid, command) ON s.namespace = n.oid
  WHERE {tables})sql";

constexpr char kGeneratedIdentitySince18[] = R"sql(
  EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped
          AND (c.relreplident = 'f' OR attnum = ANY (i.indkey))))sql";

std::string TablesQuery(int version, const TableGroups& groups) {
  std::string tables = kIsListedTableSql;
  if (!groups.all()) {
    absl::StrAppend(&tables, " AND c.oid::int8 % ", kTableGroups, " IN (NULL");
    for (size_t i = 0; i < kTableGroups; ++i) {
      if (groups[i]) absl::StrAppend(&tables, ",", i);
    }
    tables += ')';
  }
  const bool since_15 = version >= 150000;
  return absl::StrReplaceAll(
      kTablesQuery,
      {{"{stamp}", kTableStampSql},
       {"{tables}", tables},
       {"{generated}", version >= 180000 ? kGeneratedIdentitySince18 : "false"},
       {"{filters}",
        since_15 ? "prqual, prattrs::int2[]" : "NULL AS prqual, NULL::int2[] AS prattrs"},
       {"{schemas}", since_15 ? "SELECT oid, pnnspid, xmin, cmin FROM pg_publication_namespace "
                                "WHERE pnpubid = $1"
                              : "SELECT 0::oid, 0::oid, 0, 0"}});
}

absl::StatusOr<PublicationRow> ReadPublication(Connection& connection, const std::string& name,
                                               bool& publishes_generated) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kPublicationsQuery, {name}));
  PublicationRow publication;
  std::vector<uint32_t> other_places;
  for (int i = 0; i < rows.size(); ++i) {
    if (!rows.Boolean(i, "is_ours")) {
      other_places.push_back(rows.Oid(i, "place"));
      continue;
    }
    publishes_generated = rows.Text(i, "generated") == "s";
    publication = {
        .oid = rows.Oid(i, "oid"),
        .all_tables = rows.Boolean(i, "puballtables"),
        .via_root = rows.Boolean(i, "pubviaroot"),
        .owned = rows.Boolean(i, "owned"),
        .made_by_walpost = rows.Text(i, "comment") == kPublicationComment,
        .operations = rows.Text(i, "operations"),
        .xmin = rows.Oid(i, "xmin"),
        .place = rows.Oid(i, "place"),
        .owner = rows.Oid(i, "pubowner"),
        .owner_set_last = rows.Boolean(i, "owner_set_last"),
        .options = absl::StrCat(rows.Text(i, "operations"), ",", rows.Text(i, "pubviaroot"), ",",
                                rows.Text(i, "generated"))};
  }
  publication.other_places = std::move(other_places);
  return publication;
}

}  // namespace

std::vector<int> ParseNumbers(absl::string_view text) {
  std::vector<int> numbers;
  // An array that does not start at 1 is printed with its bounds and an equals sign.
  const absl::string_view items = text.substr(text.find('=') + 1);
  for (const absl::string_view item :
       absl::StrSplit(items, absl::ByAnyChar("{}, "), absl::SkipEmpty())) {
    CHECK(absl::SimpleAtoi(item, &numbers.emplace_back()));
  }
  return numbers;
}

absl::StatusOr<CatalogListing> ReadCatalogListing(Connection& connection, const Settings& settings,
                                                  const TableGroups& groups) {
  CatalogListing listing;
  bool publishes_generated = false;
  if (!settings.outbox.polling) {
    ASSIGN_OR_RETURN(
        listing.publication,
        ReadPublication(connection, settings.database.publication_name, publishes_generated));
  }
  ASSIGN_OR_RETURN(const Rows format, connection.Query(kFormatQuery));
  listing.format = {connection.server_encoding(),
                    static_cast<int>(format.Integer(0, "money_digits"))};
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Query(TablesQuery(connection.server_version(), groups),
                                    {absl::StrCat(listing.publication.oid)}, absl::Minutes(1)));
  for (int i = 0; i < rows.size(); ++i) {
    // A listing of the whole schema overrides the table's own filters.
    const bool filters_apply = rows.IsNull(i, "schema_listing");
    listing.tables.push_back(
        {.oid = rows.Oid(i, "oid"),
         .schema = rows.Text(i, "nspname"),
         .name = rows.Text(i, "relname"),
         .schema_oid = rows.Oid(i, "relnamespace"),
         .parent = rows.Oid(i, "inhparent"),
         .partitioned = rows.Boolean(i, "partitioned"),
         .logged = rows.Boolean(i, "logged"),
         .has_identity = rows.Boolean(i, "has_identity"),
         .identity_is_generated = rows.Boolean(i, "identity_is_generated"),
         .owned = rows.Boolean(i, "owned"),
         .readable = rows.Boolean(i, "readable"),
         .row_security = rows.Boolean(i, "row_security"),
         .inherited = rows.Boolean(i, "inherited"),
         .row_filtered = filters_apply && rows.Boolean(i, "row_filtered"),
         .column_list = ParseNumbers(filters_apply ? rows.Text(i, "prattrs") : ""),
         .publishes_generated = publishes_generated,
         .listing = {rows.Oid(i, "listing"),
                     {rows.Oid(i, "listing_xid"), rows.Oid(i, "listing_command")}},
         .schema_listing = {rows.Oid(i, "schema_listing"),
                            {rows.Oid(i, "schema_xid"), rows.Oid(i, "schema_command")}},
         .estimated_rows = rows.Integer(i, "estimated_rows"),
         .format = listing.format,
         .stamp = rows.Text(i, "stamp")});
  }
  // Read last, so that it is past every commit that the listing has seen.
  ASSIGN_OR_RETURN(const Rows wal, connection.Query("SELECT pg_current_wal_insert_lsn() AS lsn"));
  listing.seen_at = wal.Position(0, "lsn");
  return listing;
}

absl::StatusOr<Inventory> ReadInventory(Connection& connection, const Settings& settings,
                                        FormerNames former_names) {
  ASSIGN_OR_RETURN(CatalogListing listing, ReadCatalogListing(connection, settings));
  return Inventory(settings, std::move(listing), std::move(former_names));
}

}  // namespace walpost

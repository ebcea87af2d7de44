// Each statement that changes a row of the catalog gives it a new xmin. So a sum over 64-bit hashes
// of OID and xmin changes whenever a row comes, goes or is altered, even if that is undone.
#include "walpost/postgres/catalog_digest_query.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/postgres/catalog_listing.h"

namespace walpost {
namespace {

constexpr char kFingerprintQuery[] = R"sql(
  SELECT md5(concat(
    (SELECT sum(hashoidextended(oid, xmin::text::int8)) FROM pg_class c WHERE {tables}),
    ARRAY(SELECT nspname FROM pg_namespace ORDER BY oid),
    (SELECT concat(p.oid, ':', p.xmin, ':',
       (SELECT sum(hashoidextended(oid, 0)) FROM pg_publication_rel WHERE prpubid = p.oid), {schemas})
     FROM pg_publication p WHERE pubname = $1))) AS fingerprint)sql";

constexpr char kSchemaListingsSince15[] =
    "ARRAY(SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid ORDER BY 1)";

// It covers the rows that a listing is made of. ANALYZE writes reltuples in place, with no new
// xmin. The row without a group has what is common to all.
constexpr char kDigestQuery[] = R"sql(
  SELECT oid::int8 % {groups} AS number, (sum(mark) % 9223372036854775807)::text AS digest,
         NULL::pg_lsn AS lsn
  FROM (SELECT c.oid, hashfloat4extended(c.reltuples, hashoidextended(c.oid,
                 hashoidextended(n.xmin::text::oid, c.xmin::text::int8)))
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {tables}
        UNION ALL SELECT prrelid, hashoidextended(oid, 0) FROM pg_publication_rel
        UNION ALL SELECT indrelid, hashoidextended(indexrelid, xmin::text::int8) FROM pg_index
                  WHERE indrelid >= 16384 AND (indisprimary OR indisreplident)
        UNION ALL SELECT either, hashoidextended(inhrelid, xmin::text::int8)
                  FROM pg_inherits, unnest(ARRAY[inhrelid, inhparent]) either) marks (oid, mark)
  GROUP BY 1
  UNION ALL SELECT NULL, md5(concat(
    (SELECT concat(p.oid, ':', p.xmin, p.ctid, obj_description(p.oid, 'pg_publication'), {schemas})
     FROM pg_publication p WHERE pubname = $1),
    (SELECT concat(rolsuper, rolbypassrls, ARRAY(
       SELECT r.oid FROM pg_roles r WHERE NOT own.rolsuper AND pg_has_role(r.oid, 'USAGE') ORDER BY 1))
     FROM pg_roles own WHERE rolname = current_user))), pg_current_wal_insert_lsn())sql";

std::string FillDigestQuery(const char* query, const Connection& connection, const char* tables) {
  return absl::StrReplaceAll(
      query,
      {{"{tables}", tables},
       {"{groups}", absl::StrCat(kTableGroups)},
       {"{schemas}", connection.server_version() >= 150000 ? kSchemaListingsSince15 : "''"}});
}

}  // namespace

absl::StatusOr<std::string> ReadCatalogFingerprint(
    Connection& connection, const std::string& publication,
    const std::optional<std::vector<std::string>>& table_names) {
  std::vector<std::string> parameters = {publication};
  if (table_names) parameters.push_back(ArrayLiteral(*table_names));
  const char* tables = table_names ? "relname = ANY ($2::name[])" : kIsListedTableSql;
  ASSIGN_OR_RETURN(
      const Rows rows,
      connection.Query(FillDigestQuery(kFingerprintQuery, connection, tables), parameters));
  return rows.Text(0, "fingerprint");
}

absl::StatusOr<CatalogDigest> ReadCatalogDigest(Connection& connection,
                                                const std::string& publication) {
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Query(FillDigestQuery(kDigestQuery, connection, kIsListedTableSql),
                                    {publication}, absl::Minutes(1)));
  CatalogDigest digest;
  for (int i = 0; i < rows.size(); ++i) {
    if (rows.IsNull(i, "number")) {
      digest.common = rows.Text(i, "digest");
      digest.seen_at = rows.Position(i, "lsn");
    } else {
      digest.groups.at(rows.Integer(i, "number")) = rows.Integer(i, "digest");
    }
  }
  return digest;
}

}  // namespace walpost

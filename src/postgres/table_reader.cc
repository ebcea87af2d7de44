#include "walpost/postgres/table_reader.h"

#include <map>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/catalog/table_builder.h"

namespace walpost {
namespace {

// One row for each column, in one statement so that they are all of one moment.
//
// The key is the primary key, else a plain unique index, preferring the replica identity's.
// Debezium takes the first unique index by name instead, even a partial one, with its included
// columns.
//
// The traces: nothing ever writes a system column's row again, so that dates the table. DETACH
// writes the row of every column, and renaming writes that of the row type. A rewrite by ALTER
// TABLE makes a new TOAST table and links it in the same transaction, which pg_repack does not.
// Within the transaction that creates the table, only the order of the OIDs shows such a rewrite.
//
// pg_get_expr() locks the table that it is given. Only a generated column's expression needs one.
constexpr char kFactsQuery[] = R"sql(
  WITH t AS MATERIALIZED (
    SELECT c.oid, n.nspname, c.relname, {stamp} AS stamp, h.inhparent, c.relreplident,
           c.relnamespace, CASE WHEN current_setting('server_version_num')::int < 160000
             THEN n.xmin END AS schema_named_xid,
           c.reltoastrelid, created.xmin AS created_xid, y.xmin AS named_xid, y.cmin AS named_command,
           CASE WHEN h.inhdetachpending THEN created.xmin WHEN h.inhparent <> 0 THEN h.xmin
                WHEN NOT ages.xids[1] = created.xmin THEN ages.xids[1] END AS moved_xid,
           placed.xid AS schema_xid,
           NOT (placed.xid = created.xmin AND placed.command = created.cmin) AS changed_schema,
           EXISTS (SELECT FROM pg_attribute toast JOIN pg_depend link
                     ON link.classid = c.tableoid AND link.objid = toast.attrelid
                   WHERE toast.attrelid = c.reltoastrelid AND toast.attnum = -1
                     AND link.xmin = toast.xmin AND (age(toast.xmin) < ages.youngest OR
                       toast.xmin = created.xmin AND c.oid < c.relfilenode AND
                       c.relfilenode < c.reltoastrelid)) AS was_unlogged,
           key.columns AS key, record_key.columns AS record_key,
           key.indisprimary AND key.indimmediate AS key_is_default_identity,
           coalesce(record_key.xid, key.xid) AS key_xid,
           (SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index
            WHERE indrelid = c.oid AND indimmediate AND indisvalid AND CASE c.relreplident
              WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END LIMIT 1) AS identity,
           pg_current_wal_insert_lsn() AS seen_at
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_type y ON y.oid = c.reltype
    JOIN pg_attribute created ON created.attrelid = c.oid AND created.attnum = -1
    LEFT JOIN pg_inherits h ON h.inhrelid = c.oid AND c.relispartition
    LEFT JOIN LATERAL (
      SELECT xmin AS xid, cmin AS command FROM pg_depend
      WHERE classid = c.tableoid AND objid = c.oid AND refclassid = n.tableoid LIMIT 1) placed ON true
    CROSS JOIN LATERAL (
      SELECT array_agg(xmin ORDER BY age(xmin) DESC) FILTER (WHERE NOT attisdropped) AS xids,
             min(age(xmin)) AS youngest
      FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) ages
    LEFT JOIN LATERAL (
      SELECT (indkey::int2[])[0:indnkeyatts - 1] AS columns, indisprimary, indimmediate, xmin AS xid
      FROM pg_index
      WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
      ORDER BY indisprimary DESC, indisreplident DESC, indexrelid::regclass::text LIMIT 1) key ON true
    LEFT JOIN LATERAL (
      SELECT CASE WHEN NOT indisprimary THEN (indkey::int2[])[0:indnatts - 1] END AS columns,
             i.xmin AS xid
      FROM pg_index i JOIN pg_class x ON x.oid = indexrelid
      WHERE indrelid = c.oid AND indisunique AND indexprs IS NULL
      ORDER BY indisprimary DESC, indisclustered DESC, x.relname LIMIT 1) record_key ON true
    WHERE c.oid = ANY ($1::oid[]))
  SELECT t.*, a.attnum, a.attname, a.atttypid, a.atttypmod, a.attnotnull,
         a.attgenerated <> '' AS generated,
         CASE WHEN a.attgenerated = '' THEN (
           SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE adrelid = t.oid AND adnum = a.attnum)
         END AS default_expression
  FROM t LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
  ORDER BY t.oid, a.attnum)sql";

// One row for each type, and for an enum one for each label.
constexpr char kTypesQuery[] = R"sql(
  WITH RECURSIVE wanted(oid) AS (
    SELECT unnest($1::oid[]) UNION
    SELECT (SELECT coalesce(nullif(typbasetype, 0), typelem) FROM pg_type t WHERE t.oid = wanted.oid)
    FROM wanted)
  SELECT t.oid, t.typname, t.typtype, t.typlen = -1 AND t.typelem <> 0 AS is_array, t.typelem,
         t.typbasetype, t.typtypmod, t.typdelim, e.enumlabel
  FROM pg_type t LEFT JOIN pg_enum e ON e.enumtypid = t.oid
  WHERE t.oid = ANY (ARRAY(SELECT oid FROM wanted)) ORDER BY t.oid, e.enumsortorder)sql";

TypeInfo::Kind KindOf(const std::string& letter, bool is_array) {
  if (letter == "d") return TypeInfo::Kind::kDomain;
  if (is_array) return TypeInfo::Kind::kArray;
  if (letter == "b") return TypeInfo::Kind::kBase;
  if (letter == "e") return TypeInfo::Kind::kEnum;
  return letter == "r" ? TypeInfo::Kind::kRange : TypeInfo::Kind::kOther;
}

TableFacts FactsOf(const Rows& rows, int i) {
  return {.oid = rows.Oid(i, "oid"),
          .name = {rows.Text(i, "nspname"), rows.Text(i, "relname")},
          .schema_oid = rows.Oid(i, "relnamespace"),
          .stamp = rows.Text(i, "stamp"),
          .seen_at = rows.Position(i, "seen_at"),
          .parent = rows.Oid(i, "inhparent"),
          .traces = {.created_xid = rows.Oid(i, "created_xid"),
                     .moved_xid = rows.Oid(i, "moved_xid"),
                     .schema_xid = rows.Oid(i, "schema_xid"),
                     .changed_schema = rows.Boolean(i, "changed_schema"),
                     .schema_named_xid = rows.Oid(i, "schema_named_xid"),
                     .named = {rows.Oid(i, "named_xid"), rows.Oid(i, "named_command")},
                     .toast = rows.Oid(i, "reltoastrelid"),
                     .was_unlogged = rows.Boolean(i, "was_unlogged")},
          .replica_identity = rows.Text(i, "relreplident")[0],
          .key = ParseNumbers(rows.Text(i, "key")),
          .record_key = ParseNumbers(rows.Text(i, "record_key")),
          .key_is_default_identity = rows.Boolean(i, "key_is_default_identity"),
          .key_xid = rows.Oid(i, "key_xid")};
}

}  // namespace

absl::StatusOr<Types> ReadTypes(Connection& connection, const std::vector<uint32_t>& oids) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      connection.Query(kTypesQuery, {absl::StrCat("{", absl::StrJoin(oids, ","), "}")}));
  std::map<uint32_t, std::shared_ptr<TypeInfo>> types;
  const auto type_of = [&](uint32_t oid) {
    if (!types[oid]) types[oid] = std::make_shared<TypeInfo>(TypeInfo{.oid = oid});
    return types[oid];
  };
  for (int i = 0; i < rows.size(); ++i) {
    TypeInfo& type = *type_of(rows.Oid(i, "oid"));
    type.name = rows.Text(i, "typname");
    type.kind = KindOf(rows.Text(i, "typtype"), rows.Boolean(i, "is_array"));
    type.base_modifier = static_cast<int32_t>(rows.Integer(i, "typtypmod"));
    type.delimiter = rows.Text(i, "typdelim")[0];
    if (type.kind == TypeInfo::Kind::kDomain) type.base = type_of(rows.Oid(i, "typbasetype"));
    if (type.kind == TypeInfo::Kind::kArray) type.base = type_of(rows.Oid(i, "typelem"));
    if (!rows.IsNull(i, "enumlabel")) type.labels.push_back(rows.Text(i, "enumlabel"));
  }
  return Types(types.begin(), types.end());
}

absl::StatusOr<std::vector<TableFacts>> ReadTableFacts(Connection& connection,
                                                       std::span<const uint32_t> oids) {
  absl::StatusOr<Rows> read =
      connection.Query(absl::StrReplaceAll(kFactsQuery, {{"{stamp}", kTableStampSql}}),
                       {absl::StrCat("{", absl::StrJoin(oids, ","), "}")});
  // Printing a default looks up today's types and functions, and fails if one has just been
  // dropped.
  if (SqlStateOf(read.status()) == "XX000") return Reclassify(read.status(), Fault::kOutage);
  ASSIGN_OR_RETURN(const Rows rows, std::move(read));
  std::vector<TableFacts> tables;
  if (rows.empty()) return tables;
  std::vector<uint32_t> type_oids(rows.size());
  for (int i = 0; i < rows.size(); ++i) type_oids[i] = rows.Oid(i, "atttypid");
  ASSIGN_OR_RETURN(Types types, ReadTypes(connection, type_oids));
  std::vector<int> identity;
  for (int i = 0; i < rows.size(); ++i) {
    if (tables.empty() || tables.back().oid != rows.Oid(i, "oid")) {
      tables.push_back(FactsOf(rows, i));
      identity = ParseNumbers(rows.Text(i, "identity"));
    }
    if (rows.IsNull(i, "attnum")) continue;
    // The type was dropped between the two statements, so the column has changed or gone.
    if (!types[type_oids[i]]) return ReadTableFacts(connection, oids);
    const int number = static_cast<int>(rows.Integer(i, "attnum"));
    Column column = {.name = rows.Text(i, "attname"),
                     .type = types[type_oids[i]],
                     .type_modifier = static_cast<int32_t>(rows.Integer(i, "atttypmod")),
                     .nullable = !rows.Boolean(i, "attnotnull"),
                     .in_replica_identity = tables.back().replica_identity == 'f' ||
                                            absl::c_linear_search(identity, number),
                     .generated = rows.Boolean(i, "generated")};
    if (!rows.IsNull(i, "default_expression"))
      column.default_expression = rows.Text(i, "default_expression");
    tables.back().columns.push_back({number, std::move(column)});
  }
  return tables;
}

absl::StatusOr<TableFacts> ReadFactsOf(Connection& connection, const CatalogTable& table) {
  ASSIGN_OR_RETURN(std::vector<TableFacts> facts, ReadTableFacts(connection, {&table.oid, 1}));
  if (facts.empty()) return Outage(table.QualifiedName(), " has just been dropped");
  return std::move(facts.front());
}

absl::StatusOr<Table> ReadTable(Connection& connection, const Inventory::Captured& captured,
                                bool for_snapshot) {
  ASSIGN_OR_RETURN(const TableFacts facts, ReadFactsOf(connection, captured.table));
  return CurrentTable(facts, captured.table, captured.reported, for_snapshot);
}

}  // namespace walpost

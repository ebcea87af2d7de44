#include "walpost/postgres/table_reader.h"

#include <algorithm>
#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/postgres/money_digits.h"

namespace walpost {
namespace {

// The key is the primary key, else a plain unique index, preferring the replica identity's.
// Debezium takes the first unique index by name instead, even a partial one, with its included
// columns.
constexpr char kColumnsQuery[] = R"sql(
  WITH key AS (
    SELECT (indkey::int2[])[0:indnkeyatts - 1] AS columns FROM pg_index
    WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indisprimary DESC, indisreplident DESC, indexrelid::regclass::text LIMIT 1),
  record_key AS (
    SELECT CASE WHEN NOT indisprimary THEN (indkey::int2[])[0:indnatts - 1] END AS columns
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = $1 AND indisunique AND indexprs IS NULL
    ORDER BY indisprimary DESC, indisclustered DESC, relname LIMIT 1)
  SELECT a.attname, a.atttypid, a.atttypmod, a.attnotnull, a.attgenerated <> '' AS generated,
         pg_get_expr(d.adbin, d.adrelid) AS default_expression, c.relreplident,
         c.relreplident = 'f' OR EXISTS (
           SELECT FROM pg_index WHERE indrelid = $1 AND a.attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
           AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) AS in_identity,
         array_position((SELECT columns FROM key), a.attnum) AS key_position,
         array_position((SELECT columns FROM record_key), a.attnum) AS record_key_position
  FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
  LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
  WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)sql";

// One row for each type, and for an enum one for each label.
constexpr char kTypesQuery[] = R"sql(
  WITH RECURSIVE wanted(oid) AS (
    SELECT unnest($1::oid[]) UNION
    SELECT (SELECT coalesce(nullif(typbasetype, 0), typelem) FROM pg_type t WHERE t.oid = wanted.oid) FROM wanted)
  SELECT t.oid, t.typname, t.typtype, t.typlen = -1 AND t.typelem <> 0 AS is_array, t.typelem, t.typbasetype,
         t.typtypmod, t.typdelim, e.enumlabel
  FROM pg_type t LEFT JOIN pg_enum e ON e.enumtypid = t.oid
  WHERE t.oid = ANY (ARRAY(SELECT oid FROM wanted)) ORDER BY t.oid, e.enumsortorder)sql";

using Types = std::map<uint32_t, std::shared_ptr<TypeInfo>>;

TypeInfo::Kind KindOf(const std::string& letter, bool is_array) {
  if (letter == "d") return TypeInfo::Kind::kDomain;
  if (is_array) return TypeInfo::Kind::kArray;
  if (letter == "b") return TypeInfo::Kind::kBase;
  if (letter == "e") return TypeInfo::Kind::kEnum;
  return letter == "r" ? TypeInfo::Kind::kRange : TypeInfo::Kind::kOther;
}

// A type that has been dropped since stays unknown, and its values are carried as text.
const std::shared_ptr<TypeInfo>& TypeOf(Types& types, uint32_t oid) {
  std::shared_ptr<TypeInfo>& type = types[oid];
  if (!type)
    type = std::make_shared<TypeInfo>(
        TypeInfo{.oid = oid, .name = absl::StrCat(oid), .kind = TypeInfo::Kind::kOther});
  return type;
}

absl::StatusOr<Types> ReadTypes(Connection& connection, const pgoutput::Relation& relation) {
  std::vector<std::string> oids(relation.columns.size());
  std::transform(relation.columns.begin(), relation.columns.end(), oids.begin(),
                 [](const auto& column) { return absl::StrCat(column.type_oid); });
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kTypesQuery, {ArrayLiteral(oids)}));
  Types types;
  for (int i = 0; i < rows.size(); ++i) {
    TypeInfo& type = *TypeOf(types, rows.Oid(i, "oid"));
    type.name = rows.Text(i, "typname");
    type.kind = KindOf(rows.Text(i, "typtype"), rows.Boolean(i, "is_array"));
    type.base_modifier = static_cast<int32_t>(rows.Integer(i, "typtypmod"));
    type.delimiter = rows.Text(i, "typdelim")[0];
    if (type.kind == TypeInfo::Kind::kDomain) type.base = TypeOf(types, rows.Oid(i, "typbasetype"));
    if (type.kind == TypeInfo::Kind::kArray) type.base = TypeOf(types, rows.Oid(i, "typelem"));
    if (!rows.IsNull(i, "enumlabel")) type.labels.push_back(rows.Text(i, "enumlabel"));
  }
  return types;
}

absl::StatusOr<Table> Assemble(Connection& connection, const pgoutput::Relation& relation,
                               const Rows& live) {
  ASSIGN_OR_RETURN(Types types, ReadTypes(connection, relation));
  std::map<std::string, int> live_rows;
  size_t key_size = 0;
  size_t record_key_size = 0;
  for (int i = 0; i < live.size(); ++i) {
    live_rows[live.Text(i, "attname")] = i;
    if (!live.IsNull(i, "key_position")) ++key_size;
    if (!live.IsNull(i, "record_key_position")) ++record_key_size;
  }
  Table table = {.oid = relation.oid,
                 .schema = relation.schema,
                 .name = relation.name,
                 .replica_identity = relation.replica_identity};
  std::map<int64_t, int> key;
  std::map<int64_t, int> record_key;
  std::vector<int> identity;
  for (const pgoutput::RelationColumn& announced : relation.columns) {
    const int index = static_cast<int>(table.columns.size());
    Column& column = table.columns.emplace_back();
    column.name = announced.name;
    column.type = TypeOf(types, announced.type_oid);
    column.type_modifier = announced.type_modifier;
    column.in_replica_identity = announced.in_replica_identity;
    if (announced.in_replica_identity && relation.replica_identity != 'f')
      identity.push_back(index);
    const auto found = live_rows.find(announced.name);
    if (found == live_rows.end()) continue;
    const int row = found->second;
    column.generated = live.Boolean(row, "generated");
    column.nullable = !live.Boolean(row, "attnotnull");
    if (!live.IsNull(row, "key_position")) key[live.Integer(row, "key_position")] = index;
    if (!live.IsNull(row, "record_key_position"))
      record_key[live.Integer(row, "record_key_position")] = index;
    // A default that was written for the column's later type says nothing about this one.
    if (!live.IsNull(row, "default_expression") && !column.generated &&
        live.Oid(row, "atttypid") == announced.type_oid) {
      column.default_expression = live.Text(row, "default_expression");
    }
  }
  RETURN_IF_ERROR(ReadMoneyDigits(connection, table));
  for (const auto& [position, index] : key) table.key.push_back(index);
  // If the key has changed or the table has gone since, the stream knows better.
  if (key.empty() || key.size() != key_size) table.key = identity;
  if (record_key.size() != record_key_size) return table;
  for (const auto& [position, index] : record_key) table.record_key.push_back(index);
  return table;
}

}  // namespace

absl::StatusOr<Table> ReadTable(Connection& connection, const pgoutput::Relation& relation) {
  ASSIGN_OR_RETURN(const Rows live, connection.Query(kColumnsQuery, {absl::StrCat(relation.oid)}));
  return Assemble(connection, relation, live);
}

absl::StatusOr<Table> ReadTable(Connection& connection, const CatalogTable& table,
                                bool for_snapshot) {
  ASSIGN_OR_RETURN(const Rows live, connection.Query(kColumnsQuery, {absl::StrCat(table.oid)}));
  pgoutput::Relation relation = {.oid = table.oid, .schema = table.schema, .name = table.name};
  for (int i = 0; i < live.size(); ++i) {
    relation.replica_identity = live.Text(i, "relreplident")[0];
    if (live.Boolean(i, "generated") && !for_snapshot) continue;
    relation.columns.push_back(
        {.name = live.Text(i, "attname"),
         .in_replica_identity = live.Boolean(i, "in_identity"),
         .type_oid = live.Oid(i, "atttypid"),
         .type_modifier = static_cast<int32_t>(live.Integer(i, "atttypmod"))});
  }
  ASSIGN_OR_RETURN(Table assembled, Assemble(connection, relation, live));
  assembled.for_snapshot = for_snapshot;
  return assembled;
}

}  // namespace walpost

// What PostgreSQL's catalog says of a table, as far as it shapes records.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace walpost {

struct TypeInfo {
  enum class Kind { kBase, kEnum, kDomain, kArray, kRange, kOther };

  uint32_t oid = 0;
  std::string name;  // pg_type.typname, such as "int4", "_text" or "citext".
  Kind kind = Kind::kBase;
  std::shared_ptr<const TypeInfo> base;  // An array's element, or what a domain is declared over.
  int32_t base_modifier = -1;            // A domain's modifier for `base`.
  char delimiter = ',';                  // Between elements in the text of an array of this type.
  std::vector<std::string> labels;       // An enum's, in order.
};

struct Column {
  std::string name;
  std::shared_ptr<const TypeInfo> type;  // Never null.
  int32_t type_modifier = -1;            // pg_attribute.atttypmod.
  bool nullable = true;
  bool in_replica_identity = false;               // Present in the old row of a key-only change.
  std::optional<std::string> default_expression;  // As pg_get_expr prints it.
  bool generated = false;  // Snapshots have it, and usually the stream does not.
};

struct Table {
  uint32_t oid = 0;
  std::string schema;
  std::string name;
  char replica_identity = 'd';  // pg_class.relreplident.
  std::vector<Column> columns;  // In the order of a row's cells.
  std::vector<int> key;         // Columns of the primary key, else of a unique index, in key order.
  // With no primary key, the index that Debezium keys records by. It may not identify a row.
  std::vector<int> record_key;
  // Why the table's own key cannot be given, with the cure. Empty if it can. A plan that would use
  // that key fails with this.
  std::string key_fault;
  // PostgreSQL's name for the encoding of the cells' text, such as "LATIN1" or "SQL_ASCII".
  std::string encoding = "UTF8";
  // How many of a money value's digits follow the point, by the database's own lc_monetary.
  int money_digits = 2;
  bool for_snapshot = false;

  std::string QualifiedName() const { return schema + "." + name; }
};

}  // namespace walpost

// What PostgreSQL's catalog says of a table today.
//
// The catalog keeps no history, but each of its rows bears the id of the transaction that wrote it.
// Beside the id of a change's own transaction, that says on which side of an ALTER the change lies.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "walpost/base/lsn.h"
#include "walpost/model/table.h"
#include "walpost/position/xid_snapshot.h"

namespace walpost {

// When a catalog row was written: its xmin and cmin.
struct WrittenAt {
  bool Precedes(const WrittenAt& other) const {
    return xid == other.xid ? command < other.command : XidPrecedes(xid, other.xid);
  }

  uint32_t xid = 0;
  uint32_t command = 0;
};

struct TableName {
  std::string QualifiedName() const { return schema + "." + name; }
  bool empty() const { return name.empty(); }
  friend bool operator==(const TableName&, const TableName&) = default;

  std::string schema;
  std::string name;
};

// How the database writes the text of its values. See Table.
struct TextFormat {
  std::string encoding = "UTF8";
  int money_digits = 2;
};

// A row of pg_publication_rel or pg_publication_namespace. Its OID is zero if there is none, and is
// new each time that a table is added, or gets another row filter or column list.
struct Listing {
  uint32_t oid = 0;
  WrittenAt added;
};

// What is cheap enough to read of every table in the database.
struct CatalogTable {
  std::string QualifiedName() const { return schema + "." + name; }
  TableName table_name() const { return {schema, name}; }

  uint32_t oid = 0;
  std::string schema;
  std::string name;
  uint32_t schema_oid = 0;
  uint32_t parent = 0;  // Of a partition.
  bool partitioned = false;
  bool logged = true;
  bool has_identity = false;  // Without one, publishing updates or deletes makes them fail.
  // So does a generated column in the identity, from PostgreSQL 18 on.
  bool identity_is_generated = false;
  bool owned = false;
  bool readable = false;
  bool row_security = false;  // Policies hide some of its rows from this role.
  bool inherited = false;     // Other tables INHERIT from it.
  bool row_filtered = false;
  std::vector<int> column_list;  // The attnums that the publication is limited to, if it is.
  bool publishes_generated = false;
  Listing listing;
  Listing schema_listing;
  int64_t estimated_rows = 0;
  TextFormat format;
  std::string stamp;  // Changes whenever its row of pg_class or its listing does.
};

// The marks that past statements have left on a table.
struct TableTraces {
  uint32_t created_xid = 0;
  // Of a partition, the transaction that attached it. Of another table, the last that may have
  // detached it, or zero if it was never a partition.
  uint32_t moved_xid = 0;
  uint32_t schema_xid = 0;      // The transaction that put it into its schema.
  bool changed_schema = false;  // Even within the transaction that created it.
  // The last transaction that may have renamed its schema. Zero from PostgreSQL 16 on, where the
  // stream announces a table again after that.
  uint32_t schema_named_xid = 0;
  WrittenAt named;     // When it got its name, at the latest.
  uint32_t toast = 0;  // The OID of its TOAST table.
  // ALTER TABLE has rewritten it, and not for the sake of a column: that is SET LOGGED.
  bool was_unlogged = false;
};

struct ColumnFacts {
  int number = 0;  // Its attnum, which it keeps for life.
  Column column;
};

// What is read of a table that concerns the connector.
struct TableFacts {
  uint32_t oid = 0;
  TableName name;
  uint32_t schema_oid = 0;
  std::string stamp;  // As in CatalogTable.
  Lsn seen_at;        // These facts include every commit before this.
  uint32_t parent = 0;
  TableTraces traces;
  char replica_identity = 'd';
  std::vector<ColumnFacts> columns;
  // These are attnums. See Table for the first two.
  std::vector<int> key;
  std::vector<int> record_key;
  bool key_is_default_identity = false;  // It is a primary key, and not a deferrable one.
  uint32_t key_xid = 0;                  // The last transaction that wrote to the key's index row.
};

using Types = std::map<uint32_t, std::shared_ptr<const TypeInfo>>;

// Whether the stream carries this column of the table.
bool IsStreamed(const ColumnFacts& column, const CatalogTable& table);

}  // namespace walpost

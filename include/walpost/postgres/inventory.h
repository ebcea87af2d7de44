#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/position/continuity.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The comment on a publication that walpost created.
inline constexpr char kPublicationComment[] = "Created by walpost";

struct CatalogTable {
  std::string QualifiedName() const { return schema + "." + name; }
  std::string SqlName() const { return QuoteIdentifier(schema) + "." + QuoteIdentifier(name); }

  uint32_t oid = 0;
  std::string schema;
  std::string name;
  uint32_t parent = 0;  // Of a partition.
  bool partitioned = false;
  bool logged = true;
  bool has_identity = false;  // Without one, publishing updates or deletes makes them fail.
  bool owned = false;
  bool readable = false;
  bool row_filtered = false;
  uint32_t listing = 0;         // Its row in pg_publication_rel.
  uint32_t schema_listing = 0;  // Its schema's row in pg_publication_namespace.
  int64_t estimated_rows = 0;
};

struct PublicationRow {
  uint32_t oid = 0;
  bool all_tables = false;
  bool via_root = false;
  bool owned = false;
  bool made_by_walpost = false;
  std::string operations;
};

// The database's tables and the connector's publication at one moment, and which tables it
// captures.
class Inventory {
 public:
  // A table under whose name changes are reported, with the tables that hold its rows.
  struct Captured {
    bool IsLogged() const;
    bool HasIdentity() const;

    CatalogTable table;
    std::vector<CatalogTable> leaves;
    CapturedTable state;
  };

  static absl::StatusOr<Inventory> Read(Connection& connection, const Settings& settings);
  Inventory(const Settings& settings, PublicationRow publication,
            const std::vector<CatalogTable>& tables);

  const PublicationRow& publication() const { return publication_; }
  // By name.
  const std::vector<Captured>& captured() const { return captured_; }
  Publication Summary() const;

  const std::map<uint32_t, CatalogTable>& tables() const { return tables_; }
  const CatalogTable* Find(uint32_t oid) const;
  // The table itself or the nearest ancestor that the connector captures, if any.
  const CatalogTable* ReportedAs(const CatalogTable& table) const;
  bool IsPublished(const CatalogTable& table) const {
    return publication_.all_tables || Membership(table) != 0;
  }
  // Whether the config lets walpost add tables to the publication.
  bool MayExtendPublication() const;

 private:
  uint32_t Membership(const CatalogTable& table) const;
  CapturedTable StateOf(const Captured& captured) const;

  const Settings* settings_;
  PublicationRow publication_;
  std::map<uint32_t, CatalogTable> tables_;
  std::vector<Captured> captured_;
};

}  // namespace walpost

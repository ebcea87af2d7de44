#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "walpost/catalog/catalog_digest.h"
#include "walpost/catalog/table_facts.h"
#include "walpost/config/settings.h"

namespace walpost {

struct PublicationRow {
  uint32_t oid = 0;  // Zero if it does not exist.
  bool all_tables = false;
  bool via_root = false;
  bool owned = false;
  bool made_by_walpost = false;
  std::string operations;  // Those that it publishes, of "cudt".
  // Each ALTER PUBLICATION ... SET (...) or OWNER TO writes a new version of the row.
  uint32_t xmin = 0;
  uint32_t place = 0;                  // Its ctid, with the block in the upper half.
  std::vector<uint32_t> other_places;  // Those of the database's other publications.
  uint32_t owner = 0;
  bool owner_set_last = false;  // The last version is known to be one that changed the owner.
  std::string options;          // All that WITH (...) can set.
};

// What a query of the catalog returns.
struct CatalogListing {
  PublicationRow publication;
  std::vector<CatalogTable> tables;
  TextFormat format;
  Lsn seen_at;
};

// By OID, the tables that stay captured although they were renamed, each with the name that the
// config knows it by.
using FormerNames = std::map<uint32_t, TableName>;

// The database's tables and the connector's publication at one moment, and which tables the
// connector captures.
class Inventory {
 public:
  // A table under whose name changes are reported, with the tables that hold its rows.
  struct Captured {
    bool IsLogged() const;
    bool HasIdentity() const;

    CatalogTable table;
    TableName reported;  // Its own name, or its former one.
    std::vector<CatalogTable> leaves;
    bool published = false;
    bool addable = false;  // Not published, and walpost may add it without harm.
  };

  Inventory(const Settings& settings, CatalogListing listing, FormerNames former_names = {});

  const PublicationRow& publication() const { return publication_; }
  const TextFormat& format() const { return format_; }
  Lsn seen_at() const { return seen_at_; }
  const std::map<uint32_t, CatalogTable>& tables() const { return tables_; }
  // In the order of their names.
  const std::vector<Captured>& captured() const { return captured_; }

  // Takes a newer listing of some groups, while the others are known to be as they were. It then
  // has no former names, like a new inventory.
  void Update(CatalogListing listing, const TableGroups& groups);
  // Nothing has changed up to `lsn`.
  void NoteSeenAt(Lsn lsn) { seen_at_ = lsn; }
  // Judges the same tables again.
  void SetFormerNames(FormerNames former_names);

  const CatalogTable* Find(uint32_t oid) const;
  const Captured* FindCaptured(uint32_t oid) const;
  // By the name that it has now.
  const Captured* FindCaptured(const TableName& name) const;
  // The table itself or the nearest ancestor that the connector captures, if any.
  const CatalogTable* ReportedAs(const CatalogTable& table) const;
  bool IsPublished(const CatalogTable& table) const;
  // Whether the config lets walpost add tables to the publication.
  bool MayExtendPublication() const;

 private:
  // Lists the captured tables anew, but for those in `kept`, which are in the order of their names.
  void FindCapturedTables(std::vector<Captured> kept);
  void JudgePublication(Captured& captured) const;

  const Settings* settings_;
  PublicationRow publication_;
  TextFormat format_;
  Lsn seen_at_;
  std::map<uint32_t, CatalogTable> tables_;
  FormerNames former_names_;
  std::vector<Captured> captured_;
  absl::flat_hash_map<uint32_t, size_t> captured_by_oid_;
};

// Whether a captured parent brings its partitions along. If the config goes by what it excludes
// instead, a partition that it does not capture is one that it excludes.
bool PartitionsFollowParent(const TableFilter& filter);

// Those of "cudt" that the connector needs the publication to publish.
std::string NeededOperations(const Settings& settings, bool only_inserts_needed);
// Such as "inserts and deletes".
std::string OperationsInWords(absl::string_view operations);

}  // namespace walpost

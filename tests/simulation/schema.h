// PostgreSQL's catalog, as far as walpost reads it: tables that all have the columns of an outbox,
// and one publication. Each statement is a transaction of its own, and leaves the traces that a
// real one does.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "walpost/catalog/inventory.h"

namespace walpost::simulation {

class Schema {
 public:
  struct Entry {
    CatalogTable listed;
    TableFacts facts;
  };

  // The id for a transaction that begins now.
  uint32_t NextXid() { return ++xid_; }

  // These return the table's OID.
  uint32_t Create(const std::string& name, uint32_t parent = 0);
  uint32_t CreatePartitioned(const std::string& name);
  void Rename(uint32_t oid, const std::string& name);
  // With no `parent`, it is detached.
  void SetParent(uint32_t oid, uint32_t parent);
  void Drop(uint32_t oid) { tables.erase(oid); }
  // For any other ALTER TABLE: the caller changes the entry.
  Entry& Alter(uint32_t oid);

  void CreatePublication(bool all_tables);
  void AddToPublication(uint32_t oid);
  void RemoveFromPublication(uint32_t oid) { Alter(oid).listed.listing = {}; }
  // Writes a new version of its row: the caller changes it.
  PublicationRow& AlterPublication();
  void SetOperations(const std::string& operations);
  bool IsPublished(uint32_t oid) const;

  CatalogListing List(Lsn now) const;
  std::optional<TableFacts> Describe(uint32_t oid, Lsn now) const;
  std::string Fingerprint() const { return std::to_string(statements_); }

  std::map<uint32_t, Entry> tables;
  PublicationRow publication;

 private:
  uint32_t xid_ = 700;
  uint32_t oid_ = 20'000;
  uint64_t statements_ = 0;
};

}  // namespace walpost::simulation

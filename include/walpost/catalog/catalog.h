#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "walpost/catalog/inventory.h"
#include "walpost/catalog/known_table.h"
#include "walpost/catalog/table_rules.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/position/position.h"

namespace walpost {

// What walpost knows of the tables that concern a connector, by OID: those that it captures, their
// partitions, and those that were either for as long as the slot may hold changes of them. No I/O.
//
// It is stored in the position topic, one record a table, ahead of any position that depends on it.
class Catalog {
 public:
  explicit Catalog(const Settings& settings) : settings_(&settings) {}

  // The knowledge that a position of format version 1 holds, which is of names.
  static Catalog FromVersion1(const Settings& settings, const PublicationRecord& record,
                              const Inventory& inventory);

  const Settings& settings() const { return *settings_; }
  const CatalogHeader& header() const { return header_; }
  const std::map<uint32_t, KnownTable>& tables() const { return tables_; }
  const KnownTable* Find(uint32_t oid) const;
  // Rises whenever a table comes to be captured.
  uint64_t revision() const { return revision_; }

  bool Captures(const TableName& name) const;
  // Whether another table has taken the name that this one was captured under.
  bool IsReplaced(const KnownTable& table, const Inventory& inventory) const;
  // The renamed tables that stay captured: outboxes, and others until a person says that they are
  // not wanted. Until then they must not leave the publication, or be left out of a snapshot.
  FormerNames FindFormerNames(const Inventory& inventory) const;

  // Looking at the database is in three steps: these tables need their facts read, ...
  std::vector<uint32_t> TablesToRead(const Inventory& inventory) const;
  // ... each is then learnt, ...
  void Learn(const TableFacts& facts, const Inventory& inventory, const TableRules& rules);
  // ... and this notes those that are gone. Nothing of it says that the publication is in order.
  void FinishLearning(const Inventory& inventory);

  // Takes the publication as it is for the one that later audits compare with. The tables in
  // `except` stay as they were judged before.
  void Accept(const Inventory& inventory, const std::string& needed_operations,
              const std::vector<uint32_t>& except = {});
  void SetConfig(const ConfigStamp& config);

  // The stream has shown the table under a name that the config captures.
  void NoteCaptured(uint32_t oid, const TableName& name, EventRef at, bool outbox);
  // Follows the columns that the config hides, as they are today and as the stream has shown them.
  void NoteColumns(const TableFacts& facts, const TableRules& rules);
  void NoteColumns(const TableFacts& today, const pgoutput::Relation& relation,
                   const TableRules& rules);
  void NoteAnswer(uint32_t oid, const TableName& name, TableAnswer answer);
  // Lets go of what only the changes before `lsn` needed.
  void ForgetBefore(Lsn lsn);
  // For a new slot, which has no backlog and may be in another database: keeps only the tables that
  // have the OID and name that they had, and nothing of their history or of the publication.
  void StartAfresh(const Inventory& inventory);
  // For a connector that polls, and so needs no history and no publication.
  void Replace(std::vector<KnownTable> tables);

  // Takes a record of the position topic, in the topic's order. Others than its own are ignored.
  absl::Status Load(absl::string_view key, NullableBytes value);
  // The records that bring the topic up to date. None unless something has changed.
  std::vector<JournalEntry> TakeChanges();
  // Of the records as loaded and taken. A position holds it, so a reader can tell that it has them
  // all.
  uint64_t digest() const { return digest_; }
  // The topic has lost its records.
  void MarkAllChanged();

 private:
  KnownTable& Edit(uint32_t oid);
  bool WasCapturedBefore(const TableName& name);
  void NoteStored(const std::string& key, absl::string_view value);

  const Settings* settings_;
  CatalogHeader header_;
  std::map<uint32_t, KnownTable> tables_;
  uint64_t revision_ = 0;
  std::optional<TableFilter> previous_filter_;
  std::set<uint32_t> edited_;
  std::set<uint32_t> with_history_;  // Those that ForgetBefore() has to look at.
  std::map<std::string, uint64_t> stored_hashes_;
  uint64_t digest_ = 0;
};

// The listings through which the table is published, in a form that stays the same only for as long
// as it is published without a break.
std::vector<uint64_t> MembershipsOf(const CatalogTable& table, const Inventory& inventory,
                                    const Catalog& catalog);

TableVersion VersionOf(const TableFacts& facts, const CatalogTable& table);

}  // namespace walpost

// A catalog that looks at a simulated schema only when a test says so.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/algorithm/container.h"
#include "tests/simulation/schema.h"
#include "walpost/catalog/audit.h"
#include "walpost/catalog/table_builder.h"

namespace walpost {

class CatalogRig : public testing::Test, public TableRules {
 protected:
  // A change, as the stream will bring it.
  struct Written {
    pgoutput::Relation relation;
    ChangePlace place;
  };

  CatalogRig() {
    settings_.database.publication_name = "pub";
    Include("public.t,public.outbox");
  }

  bool IsOutbox(const Table& table) const override { return table.name == "outbox"; }
  bool Suits(const Table& /*table*/) const override { return true; }
  bool Hides(const std::string& table, const std::string& column) const override {
    return hidden_.contains(table + "." + column);
  }

  void Include(const std::string& list) {
    settings_.capture.tables =
        ReadNameFilter(Options(Properties{{"table.include.list", list}}), "table").value();
  }

  Lsn Now() { return {lsn_ += 10}; }

  Written Write(uint32_t oid) {
    const TableFacts& facts = schema_.tables.at(oid).facts;
    pgoutput::Relation relation = {oid, facts.name.schema, facts.name.name, facts.replica_identity};
    for (const ColumnFacts& each : facts.columns) {
      const bool in_key = absl::c_linear_search(facts.key, each.number);
      relation.columns.push_back(
          {each.column.name, facts.replica_identity == 'f' || in_key, each.column.type->oid});
    }
    return {relation, {EventRef::InStream(Now(), 1), schema_.NextXid()}};
  }

  const Inventory& Learn() {
    Inventory& inventory = inventory_.emplace(settings_, schema_.List(Now()));
    inventory.SetFormerNames(catalog_.FindFormerNames(inventory));
    for (const uint32_t oid : catalog_.TablesToRead(inventory))
      catalog_.Learn(schema_.Describe(oid, Now()).value(), inventory, *this);
    catalog_.FinishLearning(inventory);
    return inventory;
  }

  // As a running relay does. The catalog then goes through its stored form.
  Audit Look() {
    const Inventory& inventory = Learn();
    Audit audit = AuditPublication(catalog_, inventory, Lsn{1});
    if (!audit.gap) catalog_.Accept(inventory, "cud", audit.late.oids);
    for (const JournalEntry& entry : catalog_.TakeChanges()) topic_.push_back(entry);
    const uint64_t digest = catalog_.digest();
    catalog_ = Catalog(settings_);
    for (const JournalEntry& entry : topic_)
      EXPECT_TRUE(catalog_.Load(entry.key, entry.ToRecord("").value).ok());
    EXPECT_EQ(catalog_.digest(), digest);
    return audit;
  }

  Attribution Judge(const Written& change) {
    const Inventory& inventory = Learn();
    const std::optional<TableFacts> facts = schema_.Describe(change.relation.oid, Now());
    const TableFacts* today = facts ? &*facts : nullptr;
    if (today != nullptr) catalog_.NoteColumns(*today, change.relation, *this);
    return KeepHiddenColumnsHidden(
        catalog_, *this, change.relation, today, change.place,
        Attribute(catalog_, inventory, change.relation, today, change.place));
  }

  // The table that it is sent as, "left out" or "ask".
  std::string FateOf(const Written& change) {
    const Attribution attribution = Judge(change);
    return attribution.question    ? "ask"
           : attribution.is_sent() ? attribution.name.name
                                   : "left out";
  }

  Settings settings_;
  simulation::Schema schema_;
  Catalog catalog_{settings_};
  std::optional<Inventory> inventory_;
  std::set<std::string> hidden_;
  std::vector<JournalEntry> topic_;

 private:
  uint64_t lsn_ = 1000;
};

}  // namespace walpost

#include "absl/strings/str_join.h"
#include "tests/unit/catalog/catalog_rig.h"

namespace walpost {
namespace {

class HistoricTableTest : public CatalogRig {
 protected:
  TableFacts& Alter() { return schema_.Alter(table_).facts; }

  void SetKey(std::vector<int> numbers) {
    TableFacts& facts = Alter();
    facts.key_is_default_identity = !numbers.empty();
    facts.key = std::move(numbers);
    facts.key_xid = schema_.NextXid();
  }

  Table Build(const Written& change) {
    const Attribution attribution = Judge(change);
    const std::optional<TableFacts> today = schema_.Describe(table_, Now());
    return HistoricTable(change.relation, attribution, change.place,
                         {today ? &*today : nullptr, catalog_.Find(table_)}, {}, {});
  }

  // The names of its columns, or "unknown".
  std::string KeyOf(const Written& change) {
    const Table table = Build(change);
    const auto name = [&](std::string* out, int cell) { *out += table.columns[cell].name; };
    return table.key_fault.empty() ? absl::StrJoin(table.record_key, ",", name) : "unknown";
  }

  uint32_t table_ = schema_.Create("t");
};

TEST_F(HistoricTableTest, TheWalNamesThePrimaryKeyAndTheCatalogItsOrder) {
  SetKey({3, 1});
  Look();
  const Written first = Write(table_);
  SetKey({});
  const Written keyless = Write(table_);
  SetKey({2});
  EXPECT_EQ(KeyOf(first), "aggregateid,id");
  EXPECT_EQ(KeyOf(keyless), "");
  EXPECT_EQ(KeyOf(Write(table_)), "aggregatetype");
  schema_.Drop(table_);
  EXPECT_EQ(KeyOf(first), "aggregateid,id");
}

TEST_F(HistoricTableTest, UnderAFullIdentityAKeyThatMovedIsNotGuessed) {
  Alter().replica_identity = 'f';
  Look();
  const Written seen = Write(table_);
  SetKey({1});
  Look();
  const Written before = Write(table_);
  SetKey({2});
  const Written after = Write(table_);
  EXPECT_EQ(KeyOf(seen), "id");
  EXPECT_EQ(KeyOf(before), "unknown");
  EXPECT_EQ(KeyOf(after), "aggregatetype");
}

TEST_F(HistoricTableTest, TheTransactionThatMovesAKeyMayHaveWrittenUnderEither) {
  Alter().replica_identity = 'f';
  Look();
  Written change = Write(table_);
  SetKey({2});
  change.place.xid = schema_.tables.at(table_).facts.key_xid;
  EXPECT_EQ(KeyOf(change), "unknown");
}

TEST_F(HistoricTableTest, AKeyColumnIsFoundUnderANameThatWasNeverSeen) {
  Alter().replica_identity = 'f';
  Look();
  Alter().columns[0].column.name = "interim";
  const Written change = Write(table_);
  Alter().columns[0].column.name = "last";
  EXPECT_EQ(KeyOf(change), "interim");
}

TEST_F(HistoricTableTest, AKeyThatTheStreamHasOnlyAPartOfIsNoKey) {
  SetKey({1, 4});
  Alter().columns[3].column.generated = true;
  Look();
  Written change = Write(table_);
  change.relation.columns.pop_back();
  EXPECT_EQ(KeyOf(change), "unknown");
}

TEST_F(HistoricTableTest, ADroppedTypeIsRemembered) {
  Column& column = Alter().columns[3].column;
  column.type = std::make_shared<TypeInfo>(
      TypeInfo{30'000, "price", TypeInfo::Kind::kDomain, column.type, /*base_modifier=*/9});
  Look();
  const Written change = Write(table_);
  Alter().columns.pop_back();
  const Table table = Build(change);
  EXPECT_EQ(table.columns[3].type->name, "price");
  EXPECT_EQ(table.columns[3].type->base_modifier, 9);
  EXPECT_EQ(table.columns[3].type->base->oid, 25U);
}

}  // namespace
}  // namespace walpost

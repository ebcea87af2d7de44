#include "walpost/postgres/outbox_sql.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

TEST(RowRefTest, ReadsEveryPart) {
  const RowRef row = ParseRowRef("4294967295,9,(7,291),4000000000,3,-5,12", 2);
  EXPECT_EQ(std::tuple(row.leaf, row.file, row.block, row.offset, row.xmin, row.command, row.table),
            std::tuple(4294967295U, 9U, 7U, 291, 4000000000U, 3U, 2));
  EXPECT_EQ(std::pair(row.time_us, row.order), (std::pair<int64_t, int64_t>(-5, 12)));
}

TEST(RowRefTest, OrdersBySequenceElseByTimeAndThenByStatement) {
  const auto row = [](const char* text) { return ParseRowRef(text, 0); };
  EXPECT_TRUE(row("1,9,(0,2),1,0,20,1") < row("1,9,(0,1),1,0,10,2"));
  EXPECT_TRUE(row("1,9,(0,2),1,1,10,") < row("1,9,(0,1),1,0,20,"));
  EXPECT_TRUE(row("1,9,(9,1),1,0,10,") < row("1,9,(0,1),1,1,10,"));
  EXPECT_FALSE(row("1,9,(0,1),1,0,,").has_time());
  EXPECT_FALSE(row("1,9,(0,1),1,0,,5").has_time());
}

class FollowTablesTest : public testing::Test {
 protected:
  FollowTablesTest() { Capture("public.outbox"); }

  void Capture(const char* pattern) {
    settings_.capture.tables.include = {Regex::Compile(pattern).value()};
  }

  // Looks at a database with these tables. Each word is "OID:name it is sent under".
  std::vector<std::string> See(const std::vector<CatalogTable>& tables) {
    known_ = FollowTables(Inventory(settings_, {.tables = tables}), settings_.capture, system_id,
                          known_);
    std::vector<std::string> words;
    for (const TableIdentity& table : known_)
      words.push_back(
          absl::StrCat(table.oid, ":", table.name.name, table.detached ? " detached" : ""));
    return words;
  }

  std::string system_id = "1";

 private:
  Settings settings_;
  std::vector<TableIdentity> known_;
};

using testing::ElementsAre;

TEST_F(FollowTablesTest, ARenamedTableKeepsItsOldNameUntilItIsDroppedOrTheConfigLetsGo) {
  See({{1, "public", "outbox"}, {2, "public", "copy"}});
  const std::vector<CatalogTable> swapped = {{1, "moved", "old"}, {2, "public", "outbox"}};
  EXPECT_THAT(See(swapped), ElementsAre("1:outbox", "2:outbox"));
  EXPECT_THAT(See({{2, "public", "events"}}), ElementsAre("2:outbox"));
  Capture("public.events");
  EXPECT_THAT(See({{2, "public", "events"}}), ElementsAre("2:events"));
  Capture("public.other");
  EXPECT_THAT(See({{2, "public", "events"}}), ElementsAre());
}

TEST_F(FollowTablesTest, InAnotherClusterAnOidCountsOnlyWithItsName) {
  See({{1, "public", "outbox"}});
  See({{1, "public", "events"}});
  system_id = "upgraded";
  EXPECT_THAT(See({{1, "public", "events"}}), ElementsAre("1:outbox"));
  system_id = "restored";
  EXPECT_THAT(See({{1, "public", "articles"}}), ElementsAre());
}

TEST_F(FollowTablesTest, APartitionIsATableOfItsOwnOnlyWhileItIsDetached) {
  See({{1, "public", "outbox"}});
  const CatalogTable parent = {.oid = 2, .schema = "public", .name = "outbox", .partitioned = true};
  const CatalogTable attached = {.oid = 1, .schema = "public", .name = "day", .parent = 2};
  EXPECT_THAT(See({parent, attached}), ElementsAre("2:outbox"));
  EXPECT_THAT(See({parent, {1, "public", "day"}}), ElementsAre("1:outbox detached", "2:outbox"));
  EXPECT_THAT(See({parent, attached}), ElementsAre("2:outbox"));
}

}  // namespace
}  // namespace walpost

#include "tests/unit/catalog/catalog_rig.h"

namespace walpost {
namespace {

class AttributionTest : public CatalogRig {
 protected:
  AttributionTest() { schema_.CreatePublication(/*all_tables=*/true); }
};

TEST_F(AttributionTest, AnOutboxKeepsTheNameThatTheConfigKnows) {
  const uint32_t outbox = schema_.Create("outbox");
  Look();
  schema_.Rename(outbox, "events");
  Look();
  EXPECT_EQ(FateOf(Write(outbox)), "outbox");
  EXPECT_EQ(Learn().captured().at(0).reported.name, "outbox");
  Include("public.t");
  EXPECT_EQ(FateOf(Write(outbox)), "left out");
}

TEST_F(AttributionTest, AnotherTableWaitsForTheConfigOrAPerson) {
  const uint32_t table = schema_.Create("t");
  Look();
  const Written before = Write(table);
  schema_.Rename(table, "t2");
  const Written after = Write(table);
  EXPECT_EQ(FateOf(before), "t");
  EXPECT_EQ(FateOf(after), "ask");

  catalog_.NoteAnswer(table, {}, {"name public.t2", table});
  EXPECT_EQ(FateOf(after), "t");
  catalog_.NoteAnswer(table, {}, {"name public.t2", 0});
  EXPECT_EQ(FateOf(after), "left out");
  Include("public.t2");
  EXPECT_EQ(FateOf(before), "t2");
}

TEST_F(AttributionTest, WhatWasWrittenBeforeATableTookACapturedNameIsLeftOut) {
  Look();
  const uint32_t table = schema_.Create("t_new");
  const Written copied = Write(table);
  schema_.Rename(table, "t");
  Look();
  EXPECT_EQ(FateOf(copied), "left out");
  EXPECT_EQ(FateOf(Write(table)), "t");
}

TEST_F(AttributionTest, APartitionIsJudgedAsOfItsChange) {
  const uint32_t parent = schema_.CreatePartitioned("t");
  const uint32_t detached = schema_.Create("p1", parent);
  const uint32_t dropped = schema_.Create("p2", parent);
  Look();
  const Written early[] = {Write(detached), Write(dropped), Write(schema_.Create("p3", parent))};
  schema_.SetParent(detached, 0);
  schema_.Drop(dropped);
  const Written unsure = Write(detached);
  Look();
  for (const Written& change : early) EXPECT_EQ(FateOf(change), "t") << change.relation.name;
  EXPECT_EQ(FateOf(unsure), "ask") << "it may have got its lock before the DETACH did";
  EXPECT_EQ(FateOf(Write(detached)), "left out");
}

TEST_F(AttributionTest, ThroughTheRootAChangeUnderItsOwnNameIsNoPartitions) {
  const uint32_t partition = schema_.Create("p1", schema_.CreatePartitioned("t"));
  Look();
  const Written by_leaf = Write(partition);
  schema_.AlterPublication().via_root = true;
  schema_.publication.options = "via root";
  Look();
  schema_.SetParent(partition, 0);
  EXPECT_EQ(FateOf(Write(partition)), "left out");
  EXPECT_EQ(FateOf(by_leaf), "t");
}

TEST_F(AttributionTest, ALikenessIsNeverProof) {
  const uint32_t parent = schema_.CreatePartitioned("t");
  Look();
  const uint32_t staging = schema_.Create("t_staging");
  const uint32_t copy = schema_.Create("t_copy");
  const uint32_t other = schema_.Create("other");
  schema_.Alter(other).facts.columns.pop_back();
  const Written staged = Write(staging);
  const Written copied = Write(copy);
  const Written unrelated = Write(other);
  EXPECT_EQ(FateOf(copied), "left out");
  schema_.SetParent(staging, parent);
  schema_.Drop(copy);
  schema_.Drop(other);
  EXPECT_EQ(FateOf(staged), "ask");
  EXPECT_EQ(FateOf(Write(staging)), "t");
  EXPECT_EQ(FateOf(copied), "ask");
  EXPECT_EQ(FateOf(unrelated), "left out");
}

TEST_F(AttributionTest, ATruncateMustCoverEveryPartition) {
  const uint32_t parent = schema_.CreatePartitioned("t");
  const uint32_t both[] = {schema_.Create("p1", parent), schema_.Create("p2", parent)};
  Look();
  const Written change = Write(both[0]);
  schema_.Create("later", parent);
  const auto judge = [&](std::span<const uint32_t> truncated) {
    const Attribution sent = Judge(change);
    return AttributeTruncate(catalog_, Learn(), truncated, change.place, sent);
  };
  EXPECT_TRUE(judge(both).is_sent());
  EXPECT_FALSE(judge({both, 1}).is_sent() || judge({both, 1}).question);
  schema_.Drop(both[1]);
  EXPECT_TRUE(judge({both, 1}).question);
}

TEST_F(AttributionTest, AHiddenColumnStaysHiddenOrHolds) {
  hidden_ = {"public.t.payload"};
  const uint32_t table = schema_.Create("t");
  Look();
  schema_.Alter(table).facts.columns.back().column.name = "body";
  Look();
  EXPECT_EQ(FateOf(Write(table)), "ask");
  hidden_.insert("public.t.body");
  EXPECT_EQ(FateOf(Write(table)), "t");
}

TEST_F(AttributionTest, HistoryIsKeptOnlyWhileTheSlotMayNeedIt) {
  const uint32_t partition = schema_.Create("p1", schema_.CreatePartitioned("t"));
  Look();
  const Written change = Write(partition);
  schema_.Drop(partition);
  Look();
  catalog_.ForgetBefore(change.place.ref.commit_lsn);
  EXPECT_EQ(FateOf(change), "t");
  catalog_.ForgetBefore(Now());
  Look();
  EXPECT_EQ(catalog_.Find(partition), nullptr);
  const size_t records = topic_.size();
  Look();
  EXPECT_EQ(topic_.size(), records);
}

}  // namespace
}  // namespace walpost

#include "walpost/ops/pruner.h"

#include "tests/unit/ops/outbox_fixture.h"
#include "walpost/base/fault.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Rows from before day 10 are old.
class PrunerTest : public OutboxFixture {
 protected:
  Pruner Make(bool act) { return {clock, reader, {&table}, {10 * kDayUs, 2, act}}; }

  PruneReport Prune(const RelayProgress& progress = {}, bool act = true) {
    Pruner pruner = Make(act);
    EXPECT_TRUE(pruner.FindDelivered(reader, scanner, progress, "dead").ok());
    return pruner.Remove().value();
  }
};

TEST_F(PrunerTest, RemovesOnlyOldRowsThatAreOnTheirTopicUnchanged) {
  WriteAndDeliver("delivered", 1);
  WriteAndDeliver("twice", 1);
  Deliver("twice", 1);
  WriteAndDeliver("altered", 1);
  outbox.Row("altered").payload = "other";
  Write("missing", 2);
  WriteAndDeliver("young", 11);
  const RelayProgress progress = {SentSoFar()};
  Write("in flight", 3);

  EXPECT_EQ(Prune(progress, /*act=*/false).removed_rows, 2);
  EXPECT_EQ(outbox.Ids().size(), 6);
  const PruneReport report = Prune(progress);

  EXPECT_THAT(outbox.Ids(), ElementsAre("altered", "missing", "young", "in flight"));
  EXPECT_EQ(report.removed_rows, 2);
  EXPECT_EQ(report.kept.total(), 3);
}

TEST_F(PrunerTest, FindsARecordThatWasWrittenLongAfterItsRow) {
  Write("late", 1);
  Deliver("late", 20);
  EXPECT_EQ(Prune().removed_rows, 1);
}

TEST_F(PrunerTest, RetentionExcusesOnlyRowsThatTheRelayHasPassed) {
  WriteAndDeliver("expired", 2);
  const RelayProgress progress = {SentSoFar()};
  Write("slow transaction", 1);
  scanner.Expire(kTopic);
  Prune(progress);
  EXPECT_THAT(outbox.Ids(), ElementsAre("slow transaction"));
}

TEST_F(PrunerTest, InDoubtRetentionExcusesNothing) {
  WriteAndDeliver("expired", 1);
  scanner.Expire(kTopic);
  WriteAndDeliver("seen", 2);
  EXPECT_THAT(Prune({.doubt = "there is a gap"}).notes, ElementsAre(HasSubstr("there is a gap")));
  EXPECT_THAT(outbox.Ids(), ElementsAre("expired"));
}

TEST_F(PrunerTest, RetentionDoesNotExcuseRowsThatWerePassedOver) {
  Write("passed over", 1);
  WriteAndDeliver("sent since", 3);
  scanner.Expire(kTopic);
  EXPECT_THAT(Prune({.unsent_until_us = 2 * kDayUs}).notes, ElementsAre(HasSubstr("passed over")));
  EXPECT_THAT(outbox.Ids(), ElementsAre("passed over"));
}

TEST_F(PrunerTest, CompactionExcusesARowOnlyIfTheTopicIsKnownToBeCompacted) {
  Write("absent", 1);
  WriteAndDeliver("young", 11);
  scanner.topics[kTopic].compaction = TopicScanner::Compaction::kUnknown;
  EXPECT_EQ(Prune().removed_rows, 0);
  scanner.topics[kTopic].compaction = TopicScanner::Compaction::kOn;
  EXPECT_EQ(Prune().removed_rows, 1);
}

TEST_F(PrunerTest, UnderPollingItGoesByTheMarks) {
  for (const char* id : {"pending", "published", "dead"}) Write(id, 1);
  outbox.Row("published").mark = PollMark::kPublished;
  outbox.Row("dead").mark = PollMark::kDeadLettered;
  Pruner pruner = Make(/*act=*/true);
  ASSERT_TRUE(pruner.FindPublished().ok());
  const PruneReport report = pruner.Remove().value();
  EXPECT_THAT(outbox.Ids(), ElementsAre("pending", "dead"));
  EXPECT_EQ(report.kept[RowState::kInFlight], 1);
  EXPECT_EQ(report.kept[RowState::kDeadLettered], 1);
}

TEST_F(PrunerTest, ARowThatChangesAfterItWasJudgedStays) {
  WriteAndDeliver("a", 1);
  WriteAndDeliver("b", 1);
  reader.before_call = [&](absl::string_view call) {
    if (call == "delete") outbox.Update(outbox.RefOf("a"), [](FakeRow& row) { row.payload = ""; });
    return absl::OkStatus();
  };
  const PruneReport report = Prune();
  EXPECT_THAT(outbox.Ids(), ElementsAre("a"));
  EXPECT_EQ(report.removed_rows, 1);
  EXPECT_THAT(report.notes, ElementsAre(HasSubstr("left alone")));
}

TEST_F(PrunerTest, DropsOnlyAPartitionWhoseRowsMayAllGo) {
  WriteAndDeliver("whole", 1);
  outbox.CreateTable();
  WriteAndDeliver("mixed", 2);
  Write("missing", 2);
  outbox.CreateTable();
  WriteAndDeliver("not owned", 3);
  reader.old_partitions = {{1, "p", "whole", true}, {2, "p", "mixed", true}, {3, "p", "other"}};
  const PruneReport report = Prune();
  EXPECT_THAT(report.dropped_partitions, ElementsAre("p.whole"));
  EXPECT_EQ(report.removed_rows, 3);
  EXPECT_THAT(outbox.Ids(), ElementsAre("missing"));
  EXPECT_THAT(report.notes, ElementsAre(HasSubstr("cannot drop p.other")));
}

TEST_F(PrunerTest, APartitionThatGainsARowIsNotDropped) {
  WriteAndDeliver("old", 1);
  reader.old_partitions = {{1, "p", "day", true}};
  reader.before_call = [&](absl::string_view call) {
    if (call == "drop") Write("late", 1);
    return absl::OkStatus();
  };
  EXPECT_THAT(Prune().dropped_partitions, IsEmpty());
  EXPECT_THAT(outbox.Ids(), ElementsAre("late"));
}

}  // namespace
}  // namespace walpost

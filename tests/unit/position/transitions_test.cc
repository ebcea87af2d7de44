#include "walpost/position/transitions.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace walpost {
namespace {

Position Finished(const Position& due) {
  const Position planned = SnapshotPlanned(due, {.of_all_tables = due.snapshot_tables.empty()});
  EXPECT_TRUE(planned.owes_snapshot());
  return planned.AdvancedTo({planned.cursor});
}

Position Streaming() {
  return Finished(SlotCreated(FirstPosition({}, "slot", /*snapshot=*/true, 1), {500}, 2));
}

TEST(TransitionsTest, AConnectorGoesThroughItsStates) {
  const Position first = FirstPosition({}, "slot", /*snapshot=*/true, 1);
  EXPECT_EQ(StateOf(first), PositionState::kNoSlot);
  EXPECT_EQ(StateOf(SlotCreated(first, {500}, 2)), PositionState::kSnapshot);
  EXPECT_EQ(StateOf(Streaming()), PositionState::kStreaming);
  EXPECT_EQ(StateOf(Retired(Streaming())), PositionState::kRetired);
  EXPECT_FALSE(IsResumable(Retired(Streaming())));
}

TEST(TransitionsTest, WhateverMayMoveTheCursorBackOutranksThePast) {
  const Position far = WithCatalog(Streaming(), 7).AdvancedTo({Cursor::At({9000})});
  for (const Position& next :
       {Restarted(far, Cursor::At({1})), Retired(far), FirstPosition(far, "slot", false, 1),
        PollingPosition(far, "1", "shop", "slot")}) {
    EXPECT_TRUE(next.Supersedes(far) && !far.Supersedes(next));
    EXPECT_EQ(next.catalog_digest, 7U);
  }
}

TEST(TransitionsTest, AfterPollingThePendingRowsAreOwedWhateverTheSnapshotMode) {
  const std::optional<Position> polling = PollingPosition({}, "1", "shop", "slot");
  EXPECT_EQ(PollingPosition(polling, "1", "shop", "slot"), polling);
  const Position first = FirstPosition(polling, "slot", /*snapshot=*/false, 1);
  EXPECT_TRUE(first.snapshot_due && first.polled);
}

TEST(TransitionsTest, ASnapshotThatIsDueNeverShrinks) {
  const Position one = SnapshotDue(Streaming(), {{"a"}, {1}});
  EXPECT_THAT(SnapshotDue(one, {{"b"}, {2}}).snapshot_oids, testing::ElementsAre(1, 2));
  const Position all = SnapshotDue(one, {});
  EXPECT_TRUE(all.snapshot_tables.empty());
  EXPECT_EQ(SnapshotDue(all, {{"b"}, {2}}), all);
}

TEST(TransitionsTest, AfterAGapAJobThatIsOwedSendsItsUnfinishedTablesWhole) {
  Position position = SnapshotPlanned(
      Streaming(), {.tables = {3}, .started = {{.oid = 2, .scan = {.after = {"7"}}}}});
  const SnapshotJob backfill = {.kind = SnapshotJob::Kind::kBackfill,
                                .started = {{.oid = 2, .scan = {.after = {"9"}}}},
                                .since = {600}};
  position.snapshots.jobs.push_back(backfill);
  const SnapshotJob whole = {
      .kind = SnapshotJob::Kind::kAfterGap, .tables = {2, 3}, .since = {600}};
  EXPECT_THAT(Restarted(position, Cursor::At({600})).snapshots.jobs,
              testing::ElementsAre(whole, backfill));
  EXPECT_THAT(SnapshotWaived(position).snapshots.jobs, testing::ElementsAre(backfill));
}

TEST(TransitionsTest, OnlyAWholeSnapshotMakesUpForAnAcceptedGap) {
  const Position accepted = GapAccepted(Streaming(), 42);
  EXPECT_EQ(Finished(SnapshotDue(accepted, {{"a"}, {1}})).unsent_until_us, 42);
  EXPECT_EQ(Finished(SnapshotDue(accepted, {})).unsent_until_us, 0);
}

}  // namespace
}  // namespace walpost

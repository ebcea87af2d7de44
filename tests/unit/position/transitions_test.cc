#include "walpost/position/transitions.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace walpost {
namespace {

Position Streaming() {
  return SnapshotFinished(SlotCreated(FirstPosition({}, "slot", /*snapshot=*/true, 1), {500}, 2));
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
  const Position far = WithCatalog(Streaming(), 7).AdvancedTo(Cursor::At({9000}));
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
  EXPECT_TRUE(first.snapshot_pending && first.polled);
}

TEST(TransitionsTest, ASnapshotThatIsDueNeverShrinks) {
  const Position one = SnapshotDue(Streaming(), {{"a"}, {1}});
  EXPECT_THAT(SnapshotDue(one, {{"b"}, {2}}).snapshot_oids, testing::ElementsAre(1, 2));
  const Position all = SnapshotDue(one, {});
  EXPECT_TRUE(all.snapshot_tables.empty());
  EXPECT_EQ(SnapshotDue(all, {{"b"}, {2}}), all);
}

TEST(TransitionsTest, ASnapshotWaitsForTheStreamIfAnyOfItsReasonsSaysSo) {
  const Position deferred = SnapshotDue(Streaming(), {}, /*after=*/{600});
  EXPECT_FALSE(deferred.snapshot_is_due());
  EXPECT_TRUE(deferred.AdvancedTo(Cursor::At({600})).snapshot_is_due());
  EXPECT_FALSE(SnapshotDue(SnapshotDue(Streaming(), {}), {}, /*after=*/{600}).snapshot_is_due());
  EXPECT_FALSE(SnapshotDue(deferred, {}).snapshot_is_due());
}

TEST(TransitionsTest, OnlyAWholeSnapshotMakesUpForAnAcceptedGap) {
  const Position accepted = GapAccepted(Streaming(), 42);
  EXPECT_EQ(SnapshotFinished(SnapshotDue(accepted, {{"a"}, {1}})).unsent_until_us, 42);
  EXPECT_EQ(SnapshotFinished(SnapshotDue(accepted, {})).unsent_until_us, 0);
}

}  // namespace
}  // namespace walpost

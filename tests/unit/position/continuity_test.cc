#include "walpost/position/continuity.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

using Kind = Gap::Kind;

Position StoredAt500() {
  return {.system_id = "1",
          .database = "shop",
          .slot = "outbox",
          .timeline = 2,
          .timeline_start = {100},
          .cursor = Cursor::At({500})};
}

std::optional<Kind> KindOf(const std::optional<Gap>& gap) {
  return gap ? std::optional(gap->kind) : std::nullopt;
}

std::optional<Kind> OnServer(uint32_t timeline, std::vector<TimelineEnd> history, Lsn wal_end,
                             const Position& stored = StoredAt500()) {
  return KindOf(FindServerGap(stored, {"1", "shop", timeline, std::move(history), wal_end}));
}

TEST(ContinuityTest, AnotherSystemOrDatabaseIsAGap) {
  EXPECT_EQ(KindOf(FindServerGap(StoredAt500(), {"2", "shop", 2, {{1, {100}}}, {900}})),
            Kind::kOtherDatabase);
  EXPECT_EQ(KindOf(FindServerGap(StoredAt500(), {"1", "other", 2, {{1, {100}}}, {900}})),
            Kind::kOtherDatabase);
}

TEST(ContinuityTest, OnTheSameTimelineTheWalMustReachThePosition) {
  EXPECT_EQ(OnServer(2, {{1, {100}}}, {500}), std::nullopt);
  EXPECT_EQ(OnServer(2, {{1, {100}}}, {499}), Kind::kRestore);
}

TEST(ContinuityTest, APromotionIsAForkOnlyBeforeThePosition) {
  EXPECT_EQ(OnServer(3, {{1, {100}}, {2, {500}}}, {900}), std::nullopt);
  const std::optional<Gap> gap =
      FindServerGap(StoredAt500(), {"1", "shop", 3, {{1, {100}}, {2, {499}}}, {900}});
  EXPECT_EQ(KindOf(gap), Kind::kFork);
  EXPECT_EQ(gap.value_or(Gap{}).fork, Lsn{499});
}

TEST(ContinuityTest, APartlyDeliveredTransactionBeyondTheForkIsAFork) {
  Position stored = StoredAt500();
  stored.cursor = {{500}, {{600}, 9, 1}, 3};
  EXPECT_EQ(OnServer(3, {{1, {100}}, {2, {600}}}, {900}, stored), Kind::kFork);
}

TEST(ContinuityTest, ATimelineThatIsNoDescendantIsARestore) {
  EXPECT_EQ(OnServer(1, {}, {900}), Kind::kRestore);
  EXPECT_EQ(OnServer(3, {{1, {100}}}, {900}), Kind::kRestore);
  // Another promotion that picked the same number.
  EXPECT_EQ(OnServer(2, {{1, {90}}}, {900}), Kind::kRestore);
}

TEST(ContinuityTest, TheSlotMayTrailThePositionButNotLeadIt) {
  EXPECT_EQ(KindOf(FindSlotGap(StoredAt500(), Slot{.confirmed = {500}})), std::nullopt);
  EXPECT_EQ(KindOf(FindSlotGap(StoredAt500(), Slot{.confirmed = {501}})), Kind::kSlotAhead);
  EXPECT_EQ(KindOf(FindSlotGap(StoredAt500(), std::nullopt)), Kind::kSlotMissing);
  EXPECT_EQ(KindOf(FindSlotGap(StoredAt500(), Slot{.invalidation = "idle_timeout"})),
            Kind::kSlotInvalid);
  EXPECT_EQ(KindOf(FindSlotGap(Position{}, std::nullopt)), std::nullopt);
}

TEST(ContinuityTest, AGapBeginsAfterTheLastDeliveredCommit) {
  const auto at_stake = [](Gap::Kind kind, Witness last) {
    return WithTimes({kind, "", "Lost"}, {.cursor = {.last = last}}).at_stake;
  };
  const Witness last = {.xid = 7, .commit_time_us = 86'400'999'999};
  EXPECT_EQ(at_stake(Gap::Kind::kSlotMissing, last),
            "Lost. The last delivered change was committed at 1970-01-02T00:00:00Z, so the gap "
            "lies between then and now");
  EXPECT_EQ(at_stake(Gap::Kind::kSlotMissing, {}),
            "Lost. When the gap began is not known, as no change was streamed before it");
  EXPECT_EQ(at_stake(Gap::Kind::kTakeover, last), "Lost");
}

}  // namespace
}  // namespace walpost

#include "walpost/position/progress.h"

#include <gtest/gtest.h>

#include <string>

namespace walpost {
namespace {

constexpr Witness kFirst = {{100}, 7, 1000};
constexpr Witness kSecond = {
    {110}, 8, 2000};  // Its commit starts exactly where the first one's ends.

// Streams a transaction. A letter for each change: n if new, r if repeated, ! at an error.
std::string Stream(Progress& progress, const Witness& transaction, int changes) {
  std::string letters;
  progress.Begin(transaction);
  for (int i = 0; i < changes; ++i) {
    if (!progress.NextChange().ok()) return letters + "!";
    letters += progress.change_is_new() ? 'n' : 'r';
    if (!progress.change_is_new()) continue;
    if (progress.is_unseen()) progress.BeginDone();
    progress.ChangeDone();
  }
  return letters + (progress.Commit({transaction.commit_lsn.value + 10}).ok() ? "" : "!");
}

TEST(ProgressTest, ATransactionAtTheStoredEndIsNew) {
  Progress progress({{110}, kFirst}, /*slot_position=*/{50});
  EXPECT_EQ(Stream(progress, kFirst, 2), "rr");
  EXPECT_EQ(Stream(progress, kSecond, 2), "nn");
  EXPECT_EQ(progress.cursor(), (Cursor{{120}, kSecond}));
}

TEST(ProgressTest, ResumesInsideATransaction) {
  Progress progress({{110}, kSecond, /*changes_done=*/2}, {110});
  EXPECT_TRUE(progress.cursor().is_partial());
  EXPECT_EQ(Stream(progress, kSecond, 4), "rrnn");
  EXPECT_EQ(progress.cursor(), (Cursor{{120}, kSecond}));
}

TEST(ProgressTest, FollowsKeepalivesOnlyBetweenTransactions) {
  Progress progress(Cursor::At({50}), {50});
  EXPECT_TRUE(progress.Pass({60}).ok());
  progress.Begin(kFirst);
  EXPECT_TRUE(progress.Pass({500}).ok());
  EXPECT_EQ(progress.cursor().lsn, Lsn{60});
}

TEST(ProgressTest, NeverMovesBackAndTakesNothingAsCheckedBeforeTheWitness) {
  Progress progress({{300}, kFirst}, {50});
  EXPECT_TRUE(progress.Pass({60}).ok());
  EXPECT_EQ(progress.cursor().lsn, Lsn{300});
  EXPECT_EQ(progress.checked_through(), Lsn{50});
  progress.Begin(kFirst);
  EXPECT_TRUE(progress.NextChange().ok());
  EXPECT_TRUE(progress.Commit({200}).ok());
  EXPECT_EQ(progress.checked_through(), Lsn{200});
}

TEST(ProgressTest, AnotherTransactionInTheWitnessesPlaceIsARestore) {
  Progress progress({{110}, kFirst}, {50});
  EXPECT_EQ(Stream(progress, {kFirst.commit_lsn, kFirst.xid, /*commit_time_us=*/1001}, 1), "!");
}

TEST(ProgressTest, PassingTheWitnessWithoutSeeingItIsARestore) {
  Progress progress({{110}, kFirst}, {50});
  EXPECT_TRUE(absl::IsDataLoss(progress.Pass({105})));
}

TEST(ProgressTest, AChangeInWalThatWasIdleIsARestore) {
  Progress progress({{300}, kFirst}, {110});
  EXPECT_EQ(Stream(progress, {{150}, 9, 3000}, 0), "");
  EXPECT_EQ(Stream(progress, {{200}, 10, 3000}, 1), "!");
}

TEST(ProgressTest, APositionTakenOverHasNothingToCheck) {
  Progress progress(Cursor::At({120}), {50});
  EXPECT_EQ(Stream(progress, kFirst, 1), "r");
  EXPECT_EQ(Stream(progress, {{120}, 9, 3000}, 1), "n");
}

}  // namespace
}  // namespace walpost

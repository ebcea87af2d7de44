#include <deque>

#include "tests/unit/engine/window_fixture.h"

namespace walpost {
namespace {

using SendWindowTest = WindowFixture;

TEST_F(SendWindowTest, SendingWaitsWhileTheBudgetIsSpent) {
  Open();
  kafka.silent_until = absl::Seconds(1);
  const std::string value(SendBudget::kDeepShareBytes / 4, 'x');
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(Send(value).ok());
  EXPECT_EQ(kafka.most_unconfirmed, 3U);
  EXPECT_GE(clock.elapsed(), kafka.silent_until);
}

TEST_F(SendWindowTest, ARecordOverTheBudgetGoesByItself) {
  Open();
  ASSERT_TRUE(Send("small").ok());
  ASSERT_TRUE(Send(std::string(SendBudget::kDeepShareBytes, 'x')).ok());
  ASSERT_TRUE(Send("small").ok());
  EXPECT_EQ(kafka.most_unconfirmed, 1U);
}

TEST_F(SendWindowTest, OneRecordGoesEvenIfOthersHoldAllThatIsLent) {
  SendBudget budget;
  std::deque<SendBudget::Share> stalled;
  for (int i = 0; i < 99; ++i) stalled.emplace_back(budget);
  SendWindow shared(clock, kafka, status, &budget);
  for (SendBudget::Share& share : stalled) share.Covers(1 << 20);
  ASSERT_TRUE(shared.Open(Transactions::kNone).ok());
  const std::string value(2 << 20, 'x');
  for (int i = 0; i < 3; ++i)
    ASSERT_TRUE(shared.Send({.topic = "events", .value = value}, {}).ok());
  EXPECT_EQ(kafka.most_unconfirmed, 1U);
}

TEST_F(SendWindowTest, AStallIsReportedUntilKafkaConfirms) {
  Open();
  kafka.silent_until = absl::Seconds(20);
  ASSERT_TRUE(Send("a").ok());
  while (clock.elapsed() < absl::Seconds(6)) ASSERT_TRUE(window.Wait(absl::Seconds(1)).ok());
  const Problem stall = status.view().trouble.value_or(Problem{});
  EXPECT_EQ(stall.cause, Cause::kKafkaStall);
  EXPECT_EQ(absl::ToInt64Seconds(clock.Now() - stall.since), 5);
  ASSERT_TRUE(window.Drain().ok());
  EXPECT_FALSE(status.view().trouble);
}

TEST_F(SendWindowTest, AStallOfFiveMinutesIsAnOutage) {
  Open();
  kafka.silent_until = absl::Hours(1);
  ASSERT_TRUE(Send("a").ok());
  EXPECT_EQ(Classify(window.Drain()), Fault::kOutage);
  EXPECT_EQ(clock.elapsed() / absl::Minutes(1), 5);
}

TEST_F(SendWindowTest, ThrottlingIsNoStallHoweverLong) {
  Open();
  kafka.silent_until = kafka.throttled_until = absl::Minutes(10);
  ASSERT_TRUE(Send("a").ok());
  EXPECT_TRUE(window.Drain().ok());
  EXPECT_THAT(status.view().failures, testing::Each(0));
}

TEST_F(SendWindowTest, AStopWaitsForWhatWasSent) {
  Open();
  kafka.silent_until = absl::Seconds(9);
  ASSERT_TRUE(Send("a").ok());
  clock.StopAfter(absl::ZeroDuration());
  EXPECT_EQ(Classify(window.Interruption()), Fault::kStop);
  EXPECT_TRUE(window.Drain().ok());
}

TEST_F(SendWindowTest, AStopWaitsTenSecondsAtMost) {
  Open();
  kafka.silent_until = absl::Hours(1);
  ASSERT_TRUE(Send("a").ok());
  clock.StopAfter(absl::ZeroDuration());
  EXPECT_EQ(Classify(window.Drain()), Fault::kStop);
  EXPECT_EQ(clock.elapsed() / absl::Seconds(1), 10);
  EXPECT_TRUE(window.failed());
}

TEST_F(SendWindowTest, TheFeedIsMaintainedWhileKafkaIsSilent) {
  Open();
  window.Maintain(this);
  kafka.silent_until = absl::Seconds(9);
  ASSERT_TRUE(Send("a").ok());
  ASSERT_TRUE(window.Drain().ok());
  EXPECT_EQ(maintenances, 5);
}

TEST_F(SendWindowTest, WhatWasSentIsStillConfirmedAfterTheFeedFails) {
  Open();
  window.Maintain(this);
  feed_outcome = Outage("the database has gone");
  kafka.silent_until = absl::Seconds(9);
  ASSERT_TRUE(Send("a").ok());
  EXPECT_TRUE(window.Drain().ok());
  EXPECT_EQ(window.Interruption(), feed_outcome);
  EXPECT_EQ(maintenances, 1);
}

TEST_F(SendWindowTest, ARefusedBatchIsAnOutageThatSticks) {
  Open();
  ASSERT_TRUE(Send("innocent").ok());
  ASSERT_TRUE(Send("refused").ok());
  EXPECT_EQ(Classify(window.Drain()), Fault::kOutage);
  EXPECT_EQ(window.refusals().size(), 2U);
  EXPECT_EQ(Classify(window.Commit()), Fault::kOutage);
}

TEST_F(SendWindowTest, FlushingGoesOnWhileRecordsAreHeldBack) {
  const auto time_spent_flushing = [&] {
    const absl::Duration start = clock.elapsed();
    EXPECT_TRUE(Send("a").ok());
    while (window.FlushIfCaughtUp().value()) continue;
    return clock.elapsed() - start;
  };
  Open();
  kafka.silent_until = absl::Hours(1);
  EXPECT_EQ(time_spent_flushing(), absl::Milliseconds(10));
  kafka.holds_back = true;
  EXPECT_EQ(time_spent_flushing() / absl::Milliseconds(100), 5);
}

}  // namespace
}  // namespace walpost

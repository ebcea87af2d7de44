#include "walpost/worker/health.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

State StateOf(const Activity& activity, int64_t now_seconds = 0) {
  return Diagnose({.activity = activity.view(),
                   .pending = activity.traffic.pending(),
                   .now_us = now_seconds * 1'000'000})
      .state;
}

TEST(HealthTest, AHoldOutlastsSessionsUntilItsEventPasses) {
  Activity activity;
  const EventRef event = EventRef::InStream(Lsn{100}, 2);
  for (int session = 0; session < 3; ++session) {
    activity.Hold(event, {Cause::kBadEvent, "too large", "7"});
    activity.Reconnect("the broker refused a batch");
    EXPECT_EQ(StateOf(activity), State::kHeld);
    activity.Enter(Phase::kStreaming);
    activity.Pass(EventRef::InStream(Lsn{100}, 1));
    EXPECT_EQ(StateOf(activity), State::kHeld);
  }
  EXPECT_EQ(activity.view().failures[static_cast<size_t>(Cause::kBadEvent)], 1);
  activity.Pass(event);
  EXPECT_EQ(StateOf(activity), State::kStreaming);
}

TEST(HealthTest, OneEventThatWaitsIsAStallThoughOthersAreConfirmed) {
  Activity activity;
  activity.Enter(Phase::kStreaming);
  for (const Ticket ticket : {Ticket{0}, Ticket{1}}) {
    activity.traffic.Take(Traffic::kInsert, "Created", 1, 1'000'000);
    activity.traffic.Sent(ticket, "orders", 10);
    activity.traffic.Release(true);
  }
  activity.traffic.Confirmed(Ticket{1}, 2'000'000);
  EXPECT_EQ(StateOf(activity, 20), State::kStreaming);
  EXPECT_EQ(StateOf(activity, 21), State::kStalled);
  activity.traffic.Abandon();
  activity.Enter(Phase::kStreaming);
  EXPECT_EQ(StateOf(activity, 21), State::kStalled);
  activity.Enter(Phase::kStandby);
  EXPECT_EQ(StateOf(activity, 21), State::kStandby);
}

TEST(HealthTest, OnlyALongSilenceAsksForARestart) {
  EXPECT_FALSE(Diagnose({.outcome = absl::DataLossError("gap")}).needs_restart);
  EXPECT_EQ(Diagnose({.silent_seconds = 59}).state, State::kStuck);
  EXPECT_FALSE(Diagnose({.silent_seconds = 59}).needs_restart);
  EXPECT_TRUE(Diagnose({.silent_seconds = 60}).needs_restart);
}

}  // namespace
}  // namespace walpost

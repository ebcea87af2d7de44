#include "walpost/monitor/health.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace walpost {
namespace {

ConnectorState StateOf(const ConnectorStatus& connector_status, int64_t now_seconds = 0) {
  return Diagnose({.connector_status = connector_status.view(),
                   .pending = connector_status.event_metrics.pending(),
                   .now_us = now_seconds * 1'000'000})
      .state;
}

TEST(HealthTest, AHoldOutlastsSessionsUntilItsEventPasses) {
  ConnectorStatus connector_status;
  const EventRef event = EventRef::InStream(Lsn{100}, 2);
  for (int session = 0; session < 3; ++session) {
    connector_status.Hold(event, {Cause::kBadEvent, "too large", "7"});
    connector_status.Reconnect("the broker refused a batch");
    EXPECT_EQ(StateOf(connector_status), ConnectorState::kHeld);
    connector_status.Enter(ConnectorState::kStreaming);
    connector_status.Pass(EventRef::InStream(Lsn{100}, 1));
    EXPECT_EQ(StateOf(connector_status), ConnectorState::kHeld);
  }
  EXPECT_EQ(connector_status.view().failures[static_cast<size_t>(Cause::kBadEvent)], 1);
  connector_status.Pass(event);
  EXPECT_EQ(StateOf(connector_status), ConnectorState::kStreaming);
}

TEST(HealthTest, OneEventThatWaitsIsAStallThoughOthersAreConfirmed) {
  ConnectorStatus connector_status;
  connector_status.Enter(ConnectorState::kStreaming);
  for (const Ticket ticket : {Ticket{0}, Ticket{1}}) {
    connector_status.event_metrics.Take(EventMetrics::kInsert, "Created", 1, 1'000'000);
    connector_status.event_metrics.Sent(ticket, "orders", 10);
    connector_status.event_metrics.Release(true);
  }
  connector_status.event_metrics.Confirmed(Ticket{1}, 2'000'000);
  EXPECT_EQ(StateOf(connector_status, 20), ConnectorState::kStreaming);
  EXPECT_EQ(StateOf(connector_status, 21), ConnectorState::kStalled);
  connector_status.event_metrics.Abandon();
  connector_status.Enter(ConnectorState::kStreaming);
  EXPECT_EQ(StateOf(connector_status, 21), ConnectorState::kStalled);
  connector_status.Enter(ConnectorState::kStandby);
  EXPECT_EQ(StateOf(connector_status, 21), ConnectorState::kStandby);
}

TEST(HealthTest, OnlyALongSilenceAsksForARestart) {
  EXPECT_FALSE(Diagnose({.outcome = absl::DataLossError("gap")}).needs_restart);
  EXPECT_EQ(Diagnose({.silent_seconds = 59}).state, ConnectorState::kStuck);
  EXPECT_FALSE(Diagnose({.silent_seconds = 59}).needs_restart);
  EXPECT_TRUE(Diagnose({.silent_seconds = 60}).needs_restart);
}

constexpr int64_t kMiB = 1 << 20;

SlotOutlook SlotWith(int64_t retained_mib, int64_t headroom_mib,
                     std::optional<absl::Duration> time_left = std::nullopt) {
  return std::optional(SlotForecast{.slot = {.name = "orders",
                                             .retained_bytes = retained_mib * kMiB,
                                             .headroom_bytes = headroom_mib * kMiB},
                                    .time_left = time_left});
}

Health PausedWith(const SlotOutlook& slot) {
  return Diagnose({.target = TargetState::kPaused, .outcome = absl::OkStatus(), .slot = slot});
}

Health StreamingWith(const SlotOutlook& slot) {
  return Diagnose({.connector_status = {.state = ConnectorState::kStreaming}, .slot = slot});
}

TEST(HealthTest, AStallIsAsLongAsItHasLasted) {
  ConnectorStatus status;
  status.Stall(absl::UnixEpoch(), "timed out");
  EXPECT_EQ(Diagnose({.connector_status = status.view(), .now = absl::FromUnixSeconds(56)}).problem,
            "Kafka has confirmed nothing for 56s: timed out");
}

TEST(HealthTest, OnlyASlotThatIsSeenToKeepTheEventsIsSaidTo) {
  EXPECT_THAT(PausedWith(SlotWith(10, 90)).cure, testing::HasSubstr("for another 90.0 MiB"));
  for (const SlotOutlook& slot : {SlotWith(30, 70), SlotOutlook(absl::UnavailableError("down")),
                                  SlotOutlook(std::optional<SlotForecast>())}) {
    const Health health = PausedWith(slot);
    EXPECT_TRUE(health.ready);
    EXPECT_EQ(health.warnings.size(), 1U);
    EXPECT_THAT(health.problem + health.cure, testing::Not(testing::HasSubstr("keeps")));
  }
}

TEST(HealthTest, ASlotThatIsReadIsAtRiskOnlyIfMostIsUsedOrTimeIsShort) {
  EXPECT_FALSE(StreamingWith(SlotWith(10, 90, absl::Minutes(1))).slot_at_risk);
  EXPECT_FALSE(StreamingWith(SlotWith(70, 30, absl::Hours(2))).slot_at_risk);
  EXPECT_TRUE(StreamingWith(SlotWith(30, 70, absl::Minutes(59))).slot_at_risk);
  EXPECT_TRUE(StreamingWith(SlotWith(81, 19)).slot_at_risk);
  EXPECT_TRUE(StreamingWith(SlotWith(100, 0)).ready);
}

TEST(HealthTest, TheIdleTimeoutIsWarnedOfWhateverTheHeadroom) {
  SlotForecast forecast = SlotWith(1, 99, absl::Minutes(5))->value_or(SlotForecast());
  forecast.idle_time_left = absl::Minutes(5);
  EXPECT_THAT(PausedWith(std::optional(forecast)).warnings.at(0).cure,
              testing::HasSubstr("idle_replication_slot_timeout"));
}

TEST(HealthTest, ALostSlotComesBeforeAnyOtherProblem) {
  const SlotOutlook lost = std::optional(
      SlotForecast{.slot = {.state = SlotState::kInvalid, .invalidation = "wal_removed"}});
  const Health failed = Diagnose({.outcome = absl::NotFoundError("no topic"), .slot = lost});
  for (const Health& health : {PausedWith(lost), StreamingWith(lost), failed}) {
    EXPECT_FALSE(health.ready);
    EXPECT_TRUE(health.slot_lost);
    EXPECT_THAT(health.cure, testing::HasSubstr("walpost recover"));
  }
  EXPECT_EQ(failed.warnings.at(0).problem, "no topic");
  EXPECT_EQ(PausedWith(lost).state, ConnectorState::kPaused);
}

}  // namespace
}  // namespace walpost

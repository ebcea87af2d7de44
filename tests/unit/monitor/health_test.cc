#include "walpost/monitor/health.h"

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

}  // namespace
}  // namespace walpost

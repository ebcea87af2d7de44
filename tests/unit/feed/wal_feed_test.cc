// The WAL feed and the snapshot feeds on the simulator's fakes, one behaviour at a time.
#include "walpost/feed/wal_feed.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/simulation/checker.h"
#include "tests/simulation/instance.h"
#include "tests/simulation/operator.h"
#include "walpost/base/fault.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/snapshot_only_feed.h"
#include "walpost/position/transitions.h"

namespace walpost::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class WalFeedTest : public testing::TestWithParam<bool> {
 protected:
  WalFeedTest() {
    world_.database = {};
    world_.bad_events = world_.publishes_all_tables = false;
    world_.settings.exactly_once = GetParam();
    world_.first_outbox = schema_.Create("outbox");
    world_.outboxes = {world_.first_outbox};
  }

  void Insert(const std::string& id, uint32_t oid = 0, bool deleted_at_once = false) {
    const CatalogTable& table = schema_.tables.at(oid != 0 ? oid : world_.first_outbox).listed;
    world_.CommitNothing();
    world_.database.wal.back().rows = {{id, "1", OutboxRow::Flaw::kNone, deleted_at_once, table.oid,
                                        table.name, table.stamp, false,
                                        schema_.IsPublished(table.oid)}};
  }

  // Runs a relay for ten seconds, and then asks it to stop. `meanwhile` runs at each of its steps.
  template <typename FeedType = WalFeed, typename... More>
  absl::Status Relay(const std::function<void(Process&)>& meanwhile = nullptr, More... more) {
    const absl::Time until = world_.now + absl::Seconds(10);
    Process process(world_, [&](Process& self) {
      self.terminated |= world_.now >= until;
      if (meanwhile) meanwhile(self);
    });
    const std::unique_ptr<walpost::Database> database = MakeSource(process);
    const std::unique_ptr<Sink> sink = MakeSink(process);
    const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(world_.settings, "run").value();
    FeedType feed(world_.settings, process, *database, *pipeline, *sink, status_, more...);
    return Engine(world_.settings, process, *pipeline, *sink, *sink, status_).Run(feed);
  }

  std::vector<std::string> Sent() const { return VisibleIds(world_, kEventTopic); }
  Slot TheSlot() const { return world_.database.slot.value_or(Slot{}); }

  World world_{1};
  Schema& schema_ = world_.database.schema;
  ConnectorStatus status_;
};

INSTANTIATE_TEST_SUITE_P(ExactlyOnce, WalFeedTest, testing::Bool());

TEST_P(WalFeedTest, SendsTheSnapshotAndThenTheStreamEachOnce) {
  Insert("old");
  ASSERT_EQ(Relay(), absl::OkStatus());
  Insert("new", 0, /*deleted_at_once=*/true);
  ASSERT_EQ(Relay(), absl::OkStatus());
  EXPECT_THAT(Sent(), ElementsAre("old", "new"));
  EXPECT_EQ(TheSlot().confirmed, world_.database.wal_end());
  EXPECT_EQ(status_.view().snapshot.rows, 1);
}

TEST_P(WalFeedTest, ASnapshotThatStartsAgainLeavesOutWhatTheStreamHas) {
  Insert("old");
  Relay([&](Process& self) { self.killed = world_.database.slot.has_value(); }).IgnoreError();
  Insert("gone", 0, /*deleted_at_once=*/true);
  Insert("kept");
  ASSERT_EQ(Relay(), absl::OkStatus());
  EXPECT_THAT(Sent(), ElementsAre("old", "gone", "kept"));
}

TEST_P(WalFeedTest, ANewTableIsAddedAndItsEarlierRowsAreSentFirst) {
  ASSERT_EQ(Relay(), absl::OkStatus());
  const uint32_t tenant = schema_.Create("tenant");
  Insert("unpublished", tenant);
  bool written = false;
  const auto write_once_published = [&](Process& /*self*/) {
    if (schema_.IsPublished(tenant) && !std::exchange(written, true)) Insert("published", tenant);
  };
  ASSERT_EQ(Relay(write_once_published), absl::OkStatus());
  EXPECT_THAT(Sent(), ElementsAre("unpublished", "published"));
}

TEST_P(WalFeedTest, AGapStopsItBeforeTheSlotPassesAndStaysUntilItIsRecovered) {
  ASSERT_EQ(Relay(), absl::OkStatus());
  const Lsn before = world_.database.wal_end();
  const absl::Time start = world_.now;
  const auto unlog = [&](Process& /*self*/) {
    if (world_.now < start + absl::Seconds(3) || world_.database.wal_end() != before) return;
    schema_.Alter(world_.first_outbox).listed.logged = false;
    Insert("unlogged");
    world_.database.wal.back().rows[0].published = false;
  };
  EXPECT_EQ(Classify(Relay(unlog)), Fault::kGap);
  schema_.Alter(world_.first_outbox).listed.logged = true;
  EXPECT_EQ(Classify(Relay()), Fault::kGap) << "though no trace is left of it";
  EXPECT_LE(TheSlot().confirmed, before);

  ASSERT_EQ(RecoverWithSnapshot(world_), absl::OkStatus());
  ASSERT_EQ(Relay(), absl::OkStatus());
  EXPECT_THAT(Sent(), ElementsAre("unlogged"));
}

TEST_P(WalFeedTest, ASilentServerIsNotTrustedWithASlotOnANewTimeline) {
  world_.database.reports_decoding = false;
  ASSERT_EQ(Relay(), absl::OkStatus());
  Insert("same timeline");
  ASSERT_EQ(Relay(), absl::OkStatus());
  world_.database.history.push_back({world_.database.timeline++, world_.database.wal_end()});
  Insert("new timeline");
  const absl::Status outcome = Relay();
  EXPECT_EQ(Classify(outcome), Fault::kGap);
  EXPECT_THAT(std::string(outcome.message()), HasSubstr("may be a copy"));
  EXPECT_THAT(Sent(), ElementsAre("same timeline"));
}

TEST_P(WalFeedTest, AnOlderConfigIsRefusedUnlessItCapturesTheSame) {
  ASSERT_EQ(Relay(nullptr, LoadedConfig{{.digest = 2, .written_us = 20}}), absl::OkStatus());
  Insert("e1");
  EXPECT_EQ(Classify(Relay(nullptr, LoadedConfig{{.digest = 1, .written_us = 10}})), Fault::kFatal);
  EXPECT_THAT(Sent(), IsEmpty());
  ASSERT_EQ(Relay(nullptr, LoadedConfig{{.digest = 2, .written_us = 10}}), absl::OkStatus());
  EXPECT_THAT(Sent(), ElementsAre("e1"));
}

TEST_P(WalFeedTest, ASnapshotOnlyConnectorSendsItsRowsOnceAndMakesNoSlot) {
  Insert("old");
  ASSERT_EQ(Relay<SnapshotOnlyFeed>(), absl::OkStatus());
  Insert("new");
  ASSERT_EQ(Relay<SnapshotOnlyFeed>(), absl::OkStatus());
  EXPECT_THAT(Sent(), ElementsAre("old"));
  EXPECT_FALSE(world_.database.slot);
}

}  // namespace
}  // namespace walpost::simulation

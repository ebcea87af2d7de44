#include "walpost/feed/replay_feed.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/engine/scripted_kafka.h"
#include "tests/unit/feed/fake_outbox_reader.h"
#include "walpost/base/log.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/row_replay.h"

namespace walpost {
namespace {

using testing::ElementsAre;

class ReplayFeedTest : public testing::Test {
 protected:
  ReplayFeedTest() {
    SetLogLevel(LogLevel::kOff);
    settings_.exactly_once = true;
  }

  // Of all rows, as they are when this is called. They are fetched two at a time.
  absl::Status Replay(const ReplayOptions& options = {}) {
    const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(settings_, "run").value();
    const PlannedTable table(FakeOutbox::Description(), *pipeline);
    std::vector<RowRef> chosen = outbox.Refs();
    RowReplay source(clock, reader, {&table, 1}, [&](size_t /*most_rows*/) {
      const auto end = chosen.begin() + std::min<ptrdiff_t>(2, std::ssize(chosen));
      std::vector<RowRef> batch(chosen.begin(), end);
      chosen.erase(chosen.begin(), end);
      return batch;
    });
    ReplayFeed feed(clock, source, options);
    ConnectorStatus status;
    absl::Status outcome =
        Engine(settings_, clock, *pipeline, kafka, kafka, status).RunSession(feed);
    confirmed = feed.confirmed();
    return outcome;
  }

  FakeClock clock;
  ScriptedKafka kafka{clock};
  FakeOutbox outbox;
  FakeOutboxReader reader{outbox};
  int64_t confirmed = 0;

 private:
  Settings settings_ = RigSettings(
      "transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter "
      "value.converter=StringConverter");
};

TEST_F(ReplayFeedTest, SendsInOrderWithNoTransactionAndNoPosition) {
  outbox.Insert({{"a"}, {"b"}, {"c"}});
  ASSERT_TRUE(Replay().ok());
  EXPECT_THAT(kafka.trace, ElementsAre("confirm a", "confirm b", "confirm c"));
  EXPECT_EQ(confirmed, 3);
}

TEST_F(ReplayFeedTest, PassesOverBadEventsAndDoesNotCountThem) {
  outbox.Insert({{"large"}, {"a"}, {"b", "key", "b", "no topic"}, {"doubtful and refused"}, {"c"}});
  ASSERT_TRUE(Replay().ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "c"));
  EXPECT_EQ(confirmed, 2);
}

TEST_F(ReplayFeedTest, CountsNothingThatKafkaHasNotConfirmed) {
  outbox.Insert({{"a"}, {"refused"}});
  EXPECT_FALSE(Replay().ok());
  EXPECT_EQ(confirmed, 0);
}

TEST_F(ReplayFeedTest, WaitsForANewTopicButNotForAMissingOne) {
  outbox.Insert({{"a"}});
  kafka.topic_fault_until = absl::Seconds(2);
  EXPECT_TRUE(Replay().ok());
  kafka.topic_fault_until = absl::Hours(1);
  EXPECT_EQ(Classify(Replay()), Fault::kTopic);
  EXPECT_EQ(confirmed, 0);
}

TEST_F(ReplayFeedTest, KeepsItsRateAndReportsProgress) {
  outbox.Insert({{"a"}, {"b"}, {"c"}, {"d"}, {"e"}});
  std::vector<int64_t> done;
  const auto note = [&](int64_t count, int64_t /*total*/) { done.push_back(count); };
  ASSERT_TRUE(Replay({.rate = 2, .total = 5, .progress = note}).ok());
  EXPECT_NEAR(absl::ToDoubleSeconds(clock.elapsed()), 2, 0.1);
  EXPECT_THAT(done, ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(ReplayFeedTest, WhatWasSentBeforeTheDatabaseFailedIsStillConfirmed) {
  outbox.Insert({{"a"}, {"b"}, {"c"}});
  int fetches = 0;
  reader.before_call = [&](absl::string_view) {
    return ++fetches == 2 ? Outage("lost") : absl::OkStatus();
  };
  EXPECT_EQ(Classify(Replay()), Fault::kOutage);
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "b"));
  EXPECT_EQ(confirmed, 2);
}

}  // namespace
}  // namespace walpost

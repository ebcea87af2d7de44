#include "walpost/feed/polling_feed.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/engine/scripted_kafka.h"
#include "tests/unit/feed/fake_poller.h"
#include "walpost/base/log.h"
#include "walpost/engine/engine.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

using absl::Seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class PollingFeedTest : public testing::Test {
 protected:
  PollingFeedTest() {
    SetLogLevel(LogLevel::kOff);
    settings.dead_letters.topic = ScriptedKafka::kDeadLetterTopic;
    settings.outbox.poll_interval = absl::Milliseconds(100);
    database.before_call = [this](absl::string_view call) {
      for (; !script_.empty() && script_.begin()->first <= clock.elapsed();
           script_.erase(script_.begin())) {
        script_.begin()->second();
      }
      return call == failing_call && failures-- > 0 ? failure : absl::OkStatus();
    };
  }

  // At the relay's first call to the database from then on.
  void At(absl::Duration time, std::function<void()> step) {
    script_.emplace(time, std::move(step));
  }

  // A new process.
  absl::Status Poll(absl::Duration duration) {
    clock.StopAfter(duration);
    const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(settings, "run").value();
    PollingFeed feed(settings, clock, database, *pipeline, kafka, status);
    absl::Status outcome = Engine(settings, clock, *pipeline, kafka, kafka, status).Run(feed);
    EXPECT_THAT(script_, IsEmpty());
    return outcome;
  }

  void Consent() {
    const HeldEvent held = ReadJournal(settings, kafka).value().held.value();
    ASSERT_TRUE(kafka.Write(ConsentEntry(held)).ok());
  }

  FakeClock clock;
  ScriptedKafka kafka{clock};
  FakeOutbox outbox;
  FakePoller database{outbox};
  ConnectorStatus status;
  Settings settings = RigSettings(
      "transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter "
      "value.converter=StringConverter");
  std::string failing_call;
  int failures = 0;
  absl::Status failure;

 private:
  std::multimap<absl::Duration, std::function<void()>> script_;
};

TEST_F(PollingFeedTest, SendsInOrderMarksAndLeavesWordForTheSlot) {
  outbox.Insert({{"a"}, {"b"}, {"c"}, {"d"}, {"e"}});
  At(Seconds(1), [&] { outbox.Insert({{"f"}}); });
  ASSERT_TRUE(Poll(Seconds(3)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "b", "c", "d", "e", "f"));
  EXPECT_THAT(outbox.Ids(PollMark::kPending), IsEmpty());
  EXPECT_EQ(StateOf(ReadJournal(settings, kafka).value().position.value()),
            PositionState::kPolling);
}

TEST_F(PollingFeedTest, WhileKafkaIsSilentItMarksNothingAndGivesUpItsLocks) {
  At(Seconds(1), [&] {
    kafka.silent_until = Seconds(20);
    outbox.Insert({{"a"}, {"b"}});
  });
  At(Seconds(10), [&] {
    EXPECT_FALSE(outbox.table().IsLocked());
    EXPECT_THAT(outbox.Ids(PollMark::kPending), ElementsAre("a", "b"));
    EXPECT_THAT(outbox.Row("a").last_error, HasSubstr("Kafka has not confirmed"));
    EXPECT_EQ(status.view().backlog.value().rows, 2);
  });
  ASSERT_TRUE(Poll(Seconds(30)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "b"));
  EXPECT_THAT(outbox.Ids(PollMark::kPublished), ElementsAre("a", "b"));
}

TEST_F(PollingFeedTest, RowsThatMovedBeforeTheyWereMarkedAreSentAgainAndNoneOvertakes) {
  At(Seconds(1), [&] {
    kafka.silent_until = Seconds(20);
    outbox.Insert({{"a"}, {"b"}, {"c"}, {"d"}, {"e"}});
  });
  At(Seconds(10), [&] { outbox.table().Rewrite(); });
  ASSERT_TRUE(Poll(Seconds(30)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "b", "c", "d", "a", "b", "c", "d", "e"));
}

TEST_F(PollingFeedTest, ALockedRowHoldsBackItsKeyAlone) {
  outbox.Insert({{"a", "1"}, {"b", "2"}, {"c", "2"}, {"d", "2"}, {"e", "1"}});
  outbox.Row("a").locked_by = FakeRow::kApplication;
  At(Seconds(1), [&] { outbox.Unlock(FakeRow::kApplication); });
  ASSERT_TRUE(Poll(Seconds(3)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("b", "c", "d", "a", "e"));
}

TEST_F(PollingFeedTest, HoldsAtABadRowWithoutLocksUntilItIsFixed) {
  outbox.Insert({{"a"}, {"b", "key", "large"}, {"c"}});
  At(Seconds(5), [&] {
    EXPECT_THAT(outbox.Ids(PollMark::kPending), ElementsAre("b", "c"));
    EXPECT_FALSE(outbox.table().IsLocked());
    EXPECT_EQ(outbox.Row("b").last_error, "too large");
    outbox.Update(outbox.RefOf("b"), [](FakeRow& row) { row.payload = "fixed"; });
  });
  ASSERT_TRUE(Poll(Seconds(15)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "fixed", "c"));
  EXPECT_FALSE(status.view().held);
}

TEST_F(PollingFeedTest, ARefusedRowThatIsPendingAgainIsJudgedAgain) {
  settings.dead_letters.tolerate_errors = true;
  outbox.Insert({{"a", "key", "refused"}});
  At(Seconds(2), [&] {
    EXPECT_EQ(outbox.Row("a").mark, PollMark::kDeadLettered);
    outbox.Update(outbox.RefOf("a"), [](FakeRow& row) {
      row.payload = "fixed";
      row.mark = PollMark::kPending;
    });
  });
  ASSERT_TRUE(Poll(Seconds(4)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("dead", "fixed"));
}

TEST_F(PollingFeedTest, AConsentPassesARowOnce) {
  outbox.Insert({{"a", "key", "large"}});
  At(Seconds(3), [&] { Consent(); });
  At(Seconds(10), [&] {
    EXPECT_EQ(outbox.Row("a").mark, PollMark::kDeadLettered);
    outbox.Update(outbox.RefOf("a"), [](FakeRow& row) { row.mark = PollMark::kPending; });
  });
  ASSERT_TRUE(Poll(Seconds(20)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("dead"));
  EXPECT_THAT(outbox.Ids(PollMark::kPending), ElementsAre("a"));
}

TEST_F(PollingFeedTest, RidesOutAFewFailuresToMarkButNotManyInARow) {
  failing_call = "mark";
  failure = Outage("deadlock detected");
  failures = 2;
  outbox.Insert({{"a"}});
  At(Seconds(5), [&] {
    EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "a", "a"));
    failures = 1000;
    outbox.Insert({{"b"}});
  });
  const absl::Status outcome = Poll(Seconds(60));
  EXPECT_EQ(Classify(outcome), Fault::kFatal);
  EXPECT_THAT(std::string(outcome.message()), HasSubstr("deadlock detected"));
  EXPECT_EQ(std::ranges::count(kafka.Delivered(), "b"), 10);
}

TEST_F(PollingFeedTest, WaitsAsAStandbyWhileAnotherRelayPolls) {
  outbox.leader = 99;
  outbox.Insert({{"a"}});
  At(Seconds(5), [&] {
    EXPECT_EQ(status.view().state, ConnectorState::kStandby);
    EXPECT_THAT(kafka.Delivered(), IsEmpty());
    outbox.EndSession(99);
  });
  ASSERT_TRUE(Poll(Seconds(7)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
}

TEST_F(PollingFeedTest, ARenamedTableIsPolledBesideTheOneThatTookItsName) {
  At(Seconds(1), [&] {
    outbox.Insert({{"old"}});
    outbox.table().name = "outbox_old";
    outbox.CreateTable();
    outbox.Insert({{"new"}});
  });
  ASSERT_TRUE(Poll(Seconds(3)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("old", "new"));
}

TEST_F(PollingFeedTest, ATableThatWasRenamedWhileNoRelayRanStaysPolled) {
  ASSERT_TRUE(Poll(Seconds(1)).ok());
  outbox.table().name = "events";
  outbox.Insert({{"a"}});
  ASSERT_TRUE(Poll(Seconds(1)).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
  // Only a change of the tables is written.
  const size_t confirmations = kafka.trace.size();
  ASSERT_TRUE(Poll(Seconds(1)).ok());
  EXPECT_EQ(kafka.trace.size(), confirmations);
}

}  // namespace
}  // namespace walpost

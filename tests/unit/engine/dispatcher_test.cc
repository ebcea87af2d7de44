#include "tests/unit/engine/engine_fixture.h"

namespace walpost {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class DispatcherTest : public EngineFixture {
 protected:
  void Tolerate() { settings.dead_letters.tolerate_errors = true; }
  Problem Held() const { return status.view().held.value_or(Problem{}); }
};

TEST_F(DispatcherTest, ABadEventHoldsAllAfterItAndNoneBefore) {
  EXPECT_TRUE(Relay({"a", "large", "b"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
  EXPECT_THAT(Held().message, HasSubstr("too large"));
  EXPECT_EQ(sessions, 1);
}

TEST_F(DispatcherTest, ConsentPassesOnlyTheEventThatItNames) {
  on_hold = [&](const HeldEvent& held) {
    if (held.event.commit_lsn == Lsn{1}) kafka.Write(ConsentEntry(held)).IgnoreError();
  };
  EXPECT_TRUE(Relay({"large", "a", "large", "b"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("dead", "a"));
}

TEST_F(DispatcherTest, AnEventsFaultIsTolerated) {
  Tolerate();
  EXPECT_TRUE(Relay({"a", "large", "b"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "dead", "b"));
}

TEST_F(DispatcherTest, ATopicsFaultIsNotTolerated) {
  Tolerate();
  kafka.topic_fault_until = absl::Hours(1);
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre());
  EXPECT_EQ(Held().cause, Cause::kTopic);
}

TEST_F(DispatcherTest, AHugeEventThatIsHeldIsEncodedLessOftenAndStillPasses) {
  const std::string huge(40 << 20, 'x');
  kafka.topic_fault_until = absl::Seconds(100);
  int64_t retries_before_hold = 0;
  on_hold = [&](const HeldEvent& /*held*/) {
    if (retries_before_hold == 0) retries_before_hold = status.view().retries;
  };
  EXPECT_TRUE(Relay({huge.c_str()}).ok());
  EXPECT_EQ(kafka.Delivered().size(), 1U);
  EXPECT_LE(status.view().retries - retries_before_hold, 11);
}

TEST_F(DispatcherTest, ATablesFaultIsNotTolerated) {
  Tolerate();
  table.columns[1].name = "renamed";
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre());
  EXPECT_THAT(Held().message, HasSubstr("aggregatetype"));
}

TEST_F(DispatcherTest, AServicesFaultIsNotTolerated) {
  Tolerate();
  kafka.topic_fault = Outage("the brokers are down");
  kafka.topic_fault_until = absl::Seconds(10);
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
}

TEST_F(DispatcherTest, ATopicThatIsBeingCreatedIsNoHold) {
  kafka.topic_fault_until = absl::Seconds(1);
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
  EXPECT_THAT(status.view().failures, testing::Each(0));
}

TEST_F(DispatcherTest, AHoldEndsOnceItsCauseIsFixed) {
  kafka.topic_fault_until = absl::Seconds(30);
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
  EXPECT_EQ(status.view().failures[static_cast<size_t>(Cause::kTopic)], 1);
  EXPECT_FALSE(status.view().held);
}

TEST_F(DispatcherTest, AnEventHoldsIfItsDeadLetterCannotBeSent) {
  Tolerate();
  kafka.ensure_outcome = TopicFault("it is compacted");
  EXPECT_TRUE(Relay({"large", "a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre());
  EXPECT_THAT(Held().message, HasSubstr("its dead letter cannot be sent: it is compacted"));
}

TEST_F(DispatcherTest, ARelayThatWasSupersededDuringARefusalDoesNotGoOn) {
  transactions = Transactions::kUsed;
  on_hold = [&](const HeldEvent& /*held*/) {
    kafka.Write(PositionEntry(Position().AdvancedTo({Cursor::At({3})}))).IgnoreError();
  };
  EXPECT_TRUE(Relay({"a", "doubtful refused", "b", "c"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "c"));
}

TEST_F(DispatcherTest, ARefusalInATransactionThatCannotBeCommittedCostsOneSession) {
  Tolerate();
  transactions = Transactions::kUsed;
  resumable = false;
  EXPECT_TRUE(Relay({"a", "doubtful refused", "b", "doubtful refused"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "dead", "b", "dead"));
  EXPECT_EQ(sessions, 3);
}

class RefusalTest : public DispatcherTest, public testing::WithParamInterface<Transactions> {
 protected:
  RefusalTest() { transactions = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(BothModes, RefusalTest,
                         testing::Values(Transactions::kNone, Transactions::kUsed));

TEST_P(RefusalTest, OnlyADoubtfulEventGoesAlone) {
  EXPECT_TRUE(Relay({"a", "doubtful", "b"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "doubtful", "b"));
  EXPECT_THAT(kafka.trace, Contains("alone doubtful"));
  EXPECT_THAT(kafka.trace, Not(Contains("alone b")));
}

TEST_P(RefusalTest, AForeseenRefusalCostsNoSessionAndNoRepeat) {
  Tolerate();
  EXPECT_TRUE(Relay({"a", "doubtful refused", "doubtful refused", "b"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "dead", "dead", "b"));
  EXPECT_EQ(sessions, 1);
}

TEST_P(RefusalTest, AHeldEventIsOfferedAgainEveryFewSeconds) {
  EXPECT_TRUE(Relay({"doubtful refused"}).ok());
  const auto offers = std::count(kafka.trace.begin(), kafka.trace.end(), "alone doubtful refused");
  EXPECT_GE(offers, 20);
  EXPECT_LE(offers, 25);
  EXPECT_EQ(sessions, 1);
}

TEST_P(RefusalTest, OnlyTheGuiltyEventOfARefusedBatchIsDeadLettered) {
  Tolerate();
  EXPECT_TRUE(Relay({"a", "refused", "b"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a", "dead", "b"));
  EXPECT_EQ(sessions, transactions == Transactions::kNone ? 2 : 3);
}

}  // namespace
}  // namespace walpost

#include "walpost/engine/checkpointer.h"

#include "tests/unit/engine/window_fixture.h"

namespace walpost {
namespace {

using testing::ElementsAre;

class CheckpointerTest : public WindowFixture {
 protected:
  CheckpointerTest() { checkpointer.Resume(Position().AdvancedTo({Cursor::At({1})})); }

  void TickFor(absl::Duration duration, uint64_t lsn) {
    for (const absl::Time end = clock.Now() + duration; clock.Now() < end;) {
      ASSERT_TRUE(checkpointer.Tick(Cursor::At({lsn}), /*caught_up=*/false).ok());
      ASSERT_TRUE(window.Wait(absl::Milliseconds(10)).ok());
    }
  }

  Checkpointer checkpointer{clock, window, *this, ScriptedKafka::kPositionTopic};
};

TEST_F(CheckpointerTest, ConfirmsThenStoresThenAcknowledges) {
  Open();
  ASSERT_TRUE(Send("a").ok());
  TickFor(absl::Seconds(1), 100);
  EXPECT_THAT(kafka.trace, ElementsAre("confirm a", "confirm position", "acknowledge 100"));
}

TEST_F(CheckpointerTest, StoresNothingPastAnUnconfirmedRecord) {
  Open();
  kafka.silent_until = absl::Hours(1);
  ASSERT_TRUE(Send("a").ok());
  TickFor(absl::Seconds(30), 100);
  EXPECT_EQ(kafka.most_unconfirmed, 1U);
  EXPECT_THAT(kafka.trace, ElementsAre());
}

TEST_F(CheckpointerTest, AcknowledgesNoPositionThatIsUnconfirmed) {
  Open();
  kafka.silent_until = absl::Hours(1);
  TickFor(absl::Seconds(30), 100);
  EXPECT_EQ(kafka.most_unconfirmed, 1U);
  EXPECT_THAT(kafka.trace, ElementsAre());
}

TEST_F(CheckpointerTest, UnderExactlyOnceThePositionCommitsWithItsRecords) {
  Open(Transactions::kUsed);
  ASSERT_TRUE(Send("a").ok());
  TickFor(absl::Seconds(1), 100);
  EXPECT_THAT(kafka.trace,
              ElementsAre("confirm a", "confirm position", "commit", "acknowledge 100"));
}

TEST_F(CheckpointerTest, AFailedCommitAcknowledgesNothing) {
  Open(Transactions::kUsed);
  kafka.commit_outcome = Outage("fenced");
  ASSERT_TRUE(Send("a").ok());
  EXPECT_EQ(checkpointer.Checkpoint(Cursor::At({100})), kafka.commit_outcome);
  EXPECT_THAT(kafka.trace, ElementsAre("confirm a", "confirm position"));
  EXPECT_FALSE(checkpointer.advanced());
}

TEST_F(CheckpointerTest, TheFeedCanForbidAPositionForGood) {
  Open();
  feed_outcome = absl::DataLossError("a table has left the publication");
  EXPECT_EQ(Classify(checkpointer.Checkpoint(Cursor::At({100}))), Fault::kGap);
  feed_outcome = absl::OkStatus();
  EXPECT_EQ(Classify(checkpointer.Checkpoint(Cursor::At({100}))), Fault::kGap);
  EXPECT_THAT(kafka.trace, ElementsAre());
}

TEST_F(CheckpointerTest, AnIdleRelayStoresItsPositionAgainToNoticeAnOutage) {
  Open();
  TickFor(absl::Seconds(14), 1);
  EXPECT_THAT(kafka.trace, ElementsAre());
  TickFor(absl::Seconds(2), 1);
  EXPECT_THAT(kafka.trace, ElementsAre("confirm position", "acknowledge 1"));
}

}  // namespace
}  // namespace walpost

#include "walpost/ops/reconcile.h"

#include "tests/unit/ops/outbox_fixture.h"

namespace walpost {
namespace {

class ReconcileTest : public OutboxFixture {
 protected:
  // The row's state, or "resend" for a missing one that may be.
  std::string Judge(const std::string& id, SentRowsPredicate sent = {}) {
    std::string word;
    const auto note = [&](const RowRef& row, RowVerdict verdict) {
      if (outbox.Find(row)->id == id) word = verdict.may_resend ? "resend" : NameOf(verdict.state);
      return absl::OkStatus();
    };
    EXPECT_TRUE(Reconcile(clock, reader, scanner, {{&table}, {}, sent, "dead"}, note).ok());
    return word;
  }

  void SetCompaction(TopicScanner::Compaction compaction) {
    scanner.topics[kTopic].compaction = compaction;
  }
};

TEST_F(ReconcileTest, ARowBehindANewerOneIsResentOnlyIfTheTopicIsKnownNotToBeCompacted) {
  Write("old", 1);
  WriteAndDeliver("new", 2);
  Write("alone", 1, "1");
  EXPECT_EQ(Judge("old"), "resend");
  SetCompaction(TopicScanner::Compaction::kOn);
  EXPECT_EQ(Judge("old"), "compacted");
  SetCompaction(TopicScanner::Compaction::kUnknown);
  EXPECT_EQ(Judge("old"), "missing");
  EXPECT_EQ(Judge("alone"), "resend");
}

TEST_F(ReconcileTest, OnACompactedTopicOnlyARecordFromBeforeTheRowIsSurelyOlder) {
  SetCompaction(TopicScanner::Compaction::kOn);
  WriteAndDeliver("first", 1);
  Write("absent", 3);
  EXPECT_EQ(Judge("absent"), "resend");
  Write("began earlier and committed later", 2);
  Deliver("began earlier and committed later", 4);
  EXPECT_EQ(Judge("absent"), "missing");
}

TEST_F(ReconcileTest, OnACompactedTopicNothingIsResentThatTheRelayMayOvertake) {
  SetCompaction(TopicScanner::Compaction::kOn);
  Write("absent", 1);
  const SentRowsPredicate sent = SentSoFar();
  Write("next", 2);
  EXPECT_EQ(Judge("next", sent), "in_flight");
  EXPECT_EQ(Judge("absent", sent), "missing");
}

TEST_F(ReconcileTest, ARowMayHaveExpiredFromThePartitionThatItsKeyHadThen) {
  WriteAndDeliver("stayed", 1, "0");
  WriteAndDeliver("moved", 1, "1");
  scanner.Expire(kTopic);
  scanner.topics[kTopic].partitions.resize(2);
  WriteAndDeliver("since", 2, "1");
  Write("absent", 3, "1");
  EXPECT_EQ(Judge("stayed"), "expired");
  EXPECT_EQ(Judge("moved"), "missing");
  EXPECT_EQ(Judge("absent"), "resend");
}

}  // namespace
}  // namespace walpost

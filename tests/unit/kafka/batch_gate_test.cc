#include "walpost/kafka/batch_gate.h"

#include <gtest/gtest.h>

#include "tests/unit/engine/fake_clock.h"

namespace walpost {
namespace {

constexpr size_t kBatchBytes = 1000;
constexpr size_t kRoomyTopic = 2 * kBatchBytes;

class BatchGateTest : public testing::Test {
 protected:
  void Add(int records, size_t size_bytes = 10) {
    for (int i = 0; i < records; ++i) gate.Add(size_bytes, batching);
  }
  bool Admits(size_t size_bytes = 10, size_t topic_limit_bytes = kRoomyTopic) const {
    return gate.Admits(size_bytes, topic_limit_bytes, batching);
  }

  FakeClock clock;
  BatchGate::Batching batching = {clock, kBatchBytes, absl::Milliseconds(10)};
  BatchGate gate;
};

TEST_F(BatchGateTest, AnIdlePartitionTakesAnyRecord) { EXPECT_TRUE(Admits(10 * kRoomyTopic)); }

TEST_F(BatchGateTest, ASmallBatchGrowsOnlyWhileItLingers) {
  Add(4);
  EXPECT_TRUE(Admits());
  clock.Sleep(absl::Milliseconds(5));
  EXPECT_FALSE(Admits());
}

TEST_F(BatchGateTest, AFlushEndsTheLingering) {
  Add(1);
  ++batching.flushes;
  EXPECT_FALSE(Admits());
  gate.Remove();
  Add(1);
  EXPECT_TRUE(Admits());
}

TEST_F(BatchGateTest, FiveRecordsAheadKeepLibrdkafkaFromSendingMore) {
  Add(5);
  ++batching.flushes;
  EXPECT_TRUE(Admits());
}

TEST_F(BatchGateTest, TheFewRecordsLeftBehindAConfirmedBatchMayBeInFlight) {
  Add(7);
  for (int i = 0; i < 5; ++i) gate.Remove();
  EXPECT_FALSE(Admits());
}

TEST_F(BatchGateTest, LargeRecordsGoOneBatchAtATime) {
  Add(200);
  EXPECT_TRUE(Admits());
  EXPECT_FALSE(Admits(300));
  for (int i = 0; i < 200; ++i) gate.Remove();
  Add(3, 300);
  Add(10);
  EXPECT_FALSE(Admits());
}

TEST_F(BatchGateTest, OnlyTheTopicsLimitHoldsBackWithinATransaction) {
  batching.pipelining = true;
  Add(1, 300);
  ++batching.flushes;
  EXPECT_TRUE(Admits(900));
  EXPECT_FALSE(Admits(201, /*topic_limit_bytes=*/500));
}

}  // namespace
}  // namespace walpost

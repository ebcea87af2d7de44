#include "walpost/kafka/topic_rules.h"

#include <gtest/gtest.h>

#include <limits>

#include "walpost/base/fault.h"

namespace walpost {
namespace {

constexpr int64_t kNowMs = 1'700'000'000'000;
constexpr int64_t kMinuteMs = 60'000;

class TopicRulesTest : public testing::Test {
 protected:
  std::string Judge(size_t size_bytes, std::optional<int64_t> time_ms = std::nullopt) const {
    const absl::StatusOr<Admission> admission =
        rules.Judge({.topic = "t", .timestamp_ms = time_ms, .key = "k"}, size_bytes, kNowMs);
    if (admission.ok()) return *admission == Admission::kSure ? "sure" : "doubtful";
    return Classify(admission.status()) == Fault::kEvent ? "refused" : "another fault";
  }

  TopicRules rules = {.facts = {.partitions = 1,
                                .max_batch_bytes = 1000,
                                .max_age_ms = 60 * kMinuteMs,
                                .max_lead_ms = 10 * kMinuteMs},
                      .max_request_bytes = 5000};
};

TEST_F(TopicRulesTest, AnUncompressedSizeIsJudgedHere) {
  EXPECT_EQ(Judge(1000), "sure");
  EXPECT_EQ(Judge(1001), "refused");
}

TEST_F(TopicRulesTest, ACompressedSizeIsLeftToTheBroker) {
  rules.compresses = true;
  EXPECT_EQ(Judge(900), "sure");
  EXPECT_EQ(Judge(1000), "doubtful");
  EXPECT_EQ(Judge(5000), "doubtful");
  EXPECT_EQ(Judge(5001), "refused");
}

TEST_F(TopicRulesTest, AnAssumedLimitRefusesNothing) {
  rules.facts.max_batch_bytes.reset();
  rules.assumed_batch_bytes = 100;
  EXPECT_EQ(Judge(100), "sure");
  EXPECT_EQ(Judge(101), "doubtful");
}

TEST_F(TopicRulesTest, ATimeNearALimitIsLeftToTheBrokersClock) {
  EXPECT_EQ(Judge(1, kNowMs - 58 * kMinuteMs), "sure");
  EXPECT_EQ(Judge(1, kNowMs - 60 * kMinuteMs), "doubtful");
  EXPECT_EQ(Judge(1, kNowMs - 70 * kMinuteMs), "doubtful");
  EXPECT_EQ(Judge(1, kNowMs - 80 * kMinuteMs), "refused");
  EXPECT_EQ(Judge(1, kNowMs + 8 * kMinuteMs), "sure");
  EXPECT_EQ(Judge(1, kNowMs + 11 * kMinuteMs), "doubtful");
  EXPECT_EQ(Judge(1, std::numeric_limits<int64_t>::max()), "refused");
}

TEST_F(TopicRulesTest, KafkasValueForNoLimitTakesAnyTime) {
  rules.facts.max_age_ms = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(Judge(1, 1), "sure");
}

}  // namespace
}  // namespace walpost

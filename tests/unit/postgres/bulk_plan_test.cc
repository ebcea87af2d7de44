#include "walpost/postgres/bulk_plan.h"

#include <vector>

#include "gtest/gtest.h"

namespace walpost {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

class BulkPlanTest : public testing::Test {
 protected:
  // The sizes in MiB of the ranges of one pass.
  std::vector<uint64_t> Ranges(uint64_t backlog_mib, uint64_t messages_per_mib = 4000,
                               uint64_t relations = 1) {
    room_.limit = {room_.from.value + backlog_mib * kMebibyte};
    std::vector<uint64_t> sizes;
    while (const std::optional<Lsn> end = plan_.NextEnd(room_, now_)) {
      const uint64_t bytes = end->value - room_.from.value;
      sizes.push_back(bytes / kMebibyte);
      plan_.RangeWasRead({bytes, sizes.back() * messages_per_mib, relations});
      if (restart_follows_) room_.restart = room_.from;
      room_.from = *end;
      now_ += time_per_range_;
    }
    return sizes;
  }

  absl::Time now_ = absl::UnixEpoch();
  absl::Duration time_per_range_;
  bool restart_follows_ = true;
  BulkPlan plan_{16 * kMebibyte, now_};
  BulkRoom room_ = {.from = {kMebibyte}, .restart = {kMebibyte}, .limit = {}, .free_slots = 9};
};

using Sizes = std::vector<uint64_t>;

TEST_F(BulkPlanTest, RangesGrowFromASmallOneToTheEndOfTheBacklog) {
  EXPECT_EQ(Ranges(100), (Sizes{1, 4, 16, 32, 32, 14}));
  EXPECT_FALSE(plan_.was_futile());
}

TEST_F(BulkPlanTest, ASmallBacklogIsStreamed) { EXPECT_EQ(Ranges(15), Sizes{}); }

TEST_F(BulkPlanTest, APassEndsAfterAGibibyte) { EXPECT_EQ(Ranges(100'000).size(), 35); }

TEST_F(BulkPlanTest, APassEndsAfterAMinute) {
  time_per_range_ = absl::Seconds(20);
  EXPECT_EQ(Ranges(1000).size(), 3);
}

TEST_F(BulkPlanTest, NoRangeCanHoldATransactionOfOverHalfAGibibyte) {
  restart_follows_ = false;
  EXPECT_GT(Ranges(2000).size(), 5);
  EXPECT_LE(room_.from.value - room_.restart.value, 512 * kMebibyte);
  EXPECT_TRUE(plan_.was_futile());
}

TEST_F(BulkPlanTest, WalWithFewMessagesIsLeftToTheStream) {
  EXPECT_EQ(Ranges(1000, /*messages_per_mib=*/100), (Sizes{1, 4, 16}));
  EXPECT_TRUE(plan_.was_futile());
}

TEST_F(BulkPlanTest, SoIsWalOfManyTables) {
  EXPECT_EQ(Ranges(1000, /*messages_per_mib=*/4000, /*relations=*/500), (Sizes{1, 4, 16}));
}

TEST_F(BulkPlanTest, TwoSlotsStayFree) {
  room_.free_slots = 3;
  EXPECT_EQ(Ranges(100), Sizes{});
}

TEST_F(BulkPlanTest, ASlotThatIsNearItsLimitIsStreamed) {
  room_.safe_wal_bytes = 900 * kMebibyte;
  EXPECT_EQ(Ranges(100), Sizes{});
}

}  // namespace
}  // namespace walpost

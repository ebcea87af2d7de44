#include "walpost/ops/spill_sorter.h"

#include <gtest/gtest.h>

#include <random>

namespace walpost {
namespace {

TEST(SpillSorterTest, SortsAsTheLibraryDoesAtEverySizeAroundItsMemory) {
  constexpr size_t kCapacity = 50;
  std::mt19937 random(1);
  for (const size_t count : {0, 1, 49, 50, 51, 100, 101, 5003}) {
    SpillSorter<uint32_t> sorter(kCapacity * sizeof(uint32_t));
    std::vector<uint32_t> expected(count);
    for (uint32_t& item : expected) {
      item = random() % 1000;
      ASSERT_EQ(sorter.Add(item), absl::OkStatus());
    }
    std::sort(expected.begin(), expected.end());
    ASSERT_EQ(sorter.Finish(), absl::OkStatus());
    std::vector<uint32_t> sorted;
    while (sorter.front() != nullptr) {
      sorted.push_back(*sorter.front());
      ASSERT_EQ(sorter.Pop(), absl::OkStatus());
    }
    EXPECT_EQ(sorted, expected) << count;
  }
}

}  // namespace
}  // namespace walpost

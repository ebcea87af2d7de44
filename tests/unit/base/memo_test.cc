#include "walpost/base/memo.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

TEST(MemoTest, ForgetsRatherThanGrows) {
  Memo<int> memo;
  for (int i = 0; i < 1000; ++i) {
    const std::string key = std::to_string(i);
    memo.Add(key, i, /*heap_bytes=*/100'000);
    ASSERT_EQ(*memo.Find(key), i);
    ASSERT_LT(memo.size(), 25U);
  }
  EXPECT_EQ(memo.Find("0"), nullptr);
}

}  // namespace
}  // namespace walpost

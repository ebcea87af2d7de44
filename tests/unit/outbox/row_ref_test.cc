#include "walpost/outbox/row_ref.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

TEST(RowRefTest, ReadsEveryPart) {
  const RowRef row = RowRef::Parse("4294967295,(7,291),4000000000,3,-5,12", 2);
  EXPECT_EQ(std::tuple(row.leaf, row.block, row.offset, row.xmin, row.command, row.table),
            std::tuple(4294967295U, 7U, 291, 4000000000U, 3U, 2));
  EXPECT_EQ(std::pair(row.time_us, row.order), (std::pair<int64_t, int64_t>(-5, 12)));
}

TEST(RowRefTest, OrdersBySequenceElseByTimeAndThenByStatement) {
  const auto row = [](const char* text) { return RowRef::Parse(text, 0); };
  EXPECT_TRUE(row("1,(0,2),1,0,20,1") < row("1,(0,1),1,0,10,2"));
  EXPECT_TRUE(row("1,(0,2),1,1,10,") < row("1,(0,1),1,0,20,"));
  EXPECT_TRUE(row("1,(9,1),1,0,10,") < row("1,(0,1),1,1,10,"));
  EXPECT_FALSE(row("1,(0,1),1,0,,").has_time());
  EXPECT_FALSE(row("1,(0,1),1,0,,5").has_time());
}

}  // namespace
}  // namespace walpost

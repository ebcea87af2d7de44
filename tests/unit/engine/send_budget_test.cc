#include "walpost/engine/send_budget.h"

#include <gtest/gtest.h>

#include <deque>

namespace walpost {
namespace {

size_t FillShare(SendBudget::Share& share) {
  size_t size_bytes = 0;
  while (share.Covers(size_bytes + 1024)) size_bytes += 1024;
  return size_bytes;
}

TEST(SendBudgetTest, StalledConnectorsStayWithinTheTotalAndLeaveEachItsOwnPart) {
  SendBudget budget;
  std::deque<SendBudget::Share> shares;
  for (int i = 0; i < 16; ++i) shares.emplace_back(budget);
  size_t total_bytes = 0;
  for (SendBudget::Share& share : shares) {
    const size_t size_bytes = FillShare(share);
    EXPECT_GE(size_bytes, SendBudget::kTotalBytes / 2 / shares.size());
    total_bytes += size_bytes;
  }
  EXPECT_EQ(total_bytes, SendBudget::kTotalBytes);
}

TEST(SendBudgetTest, WhatIsConfirmedOrClosedCanBeLentAgain) {
  SendBudget budget;
  std::deque<SendBudget::Share> shares;
  for (int i = 0; i < 100; ++i) shares.emplace_back(budget);
  EXPECT_EQ(FillShare(shares[0]), SendBudget::kLargestShareBytes);
  shares[0].ShrinkTo(0);
  EXPECT_EQ(FillShare(shares.back()), SendBudget::kLargestShareBytes);
  shares.pop_back();
  EXPECT_EQ(FillShare(shares[1]), SendBudget::kLargestShareBytes);
}

TEST(SendBudgetTest, ADeepShareIsLargerButAddsNothingToTheTotal) {
  SendBudget budget;
  SendBudget::Share first(budget);
  SendBudget::Share second(budget);
  EXPECT_FALSE(first.Covers(SendBudget::kDeepShareBytes));
  EXPECT_TRUE(first.Covers(SendBudget::kDeepShareBytes, /*deep=*/true));
  const size_t rest_bytes = SendBudget::kTotalBytes - SendBudget::kDeepShareBytes;
  EXPECT_TRUE(second.Covers(rest_bytes, /*deep=*/true));
  EXPECT_FALSE(second.Covers(rest_bytes + 1, /*deep=*/true));
}

TEST(SendBudgetTest, OnlyManyPartitionsWidenAShareAndAllShareOneReserve) {
  SendBudget budget;
  SendBudget::Share first(budget);
  SendBudget::Share second(budget);
  EXPECT_FALSE(first.Widen(100));
  EXPECT_TRUE(first.Widen(1000));
  EXPECT_FALSE(first.Widen(1000));
  EXPECT_EQ(FillShare(first), 1000 * SendBudget::kPartitionBytes);

  EXPECT_TRUE(second.Widen(100'000));
  EXPECT_EQ(FillShare(first) + FillShare(second),
            SendBudget::kReserveBytes + 2 * SendBudget::kLargestShareBytes);

  first.ShrinkTo(0);
  EXPECT_TRUE(second.Widen(100'000));
  EXPECT_EQ(FillShare(second), SendBudget::kReserveBytes + SendBudget::kLargestShareBytes);
}

}  // namespace
}  // namespace walpost

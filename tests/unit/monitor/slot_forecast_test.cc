#include "walpost/monitor/slot_forecast.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

class SlotForecastTest : public testing::Test {
 protected:
  SlotForecast At(int64_t seconds) {
    server_.slots = {slot_};
    return history_.Add(absl::FromUnixSeconds(seconds), server_).at(0);
  }

  SlotHistory history_;
  ServerSlots server_ = {.address = "db:5432"};
  SlotFigures slot_ = {.name = "orders", .position = Lsn{100}};
};

TEST_F(SlotForecastTest, TimeLeftIsHeadroomOverTheRateAtWhichItShrinks) {
  slot_.headroom_bytes = 11000;
  EXPECT_EQ(At(0).lag_bytes_per_second, std::nullopt);
  slot_.lag_bytes = 1000;
  slot_.headroom_bytes = 10000;
  EXPECT_EQ(At(10).lag_bytes_per_second, 100);
  EXPECT_EQ(At(20).time_left, absl::Seconds(200));
}

TEST_F(SlotForecastTest, ASlotThatCatchesUpIsNotHeadingForInvalidation) {
  slot_.lag_bytes = 5000;
  slot_.headroom_bytes = 1000;
  At(0);
  slot_.lag_bytes = 0;
  slot_.headroom_bytes = 6000;
  const SlotForecast forecast = At(5);
  EXPECT_EQ(forecast.lag_bytes_per_second, -1000);
  EXPECT_EQ(forecast.time_left, std::nullopt);
}

TEST_F(SlotForecastTest, TheTrendForgetsWhatIsOlderThanTheWindow) {
  At(0);
  slot_.lag_bytes = 6000;
  EXPECT_EQ(At(600).lag_bytes_per_second, 10);
  EXPECT_EQ(At(660).lag_bytes_per_second, 0);
}

TEST_F(SlotForecastTest, AnotherServerStartsAfresh) {
  At(0);
  server_.address = "standby:5432";
  EXPECT_EQ(At(1).lag_bytes_per_second, std::nullopt);
}

TEST_F(SlotForecastTest, TheIdleTimeoutCountsIfItComesFirst) {
  server_.idle_timeout = absl::Minutes(10);
  slot_.inactive_for = absl::Minutes(4);
  slot_.headroom_bytes = 1 << 30;
  At(0);
  --*slot_.headroom_bytes;
  EXPECT_EQ(At(1).time_left, absl::Minutes(6));
  slot_.synced = true;
  EXPECT_GT(At(2).time_left, absl::Hours(24));
}

TEST_F(SlotForecastTest, IdleTimeIsTheLongestThatIsKnown) {
  At(0);
  EXPECT_EQ(At(30).idle_for, absl::Seconds(30));
  slot_.position = Lsn{200};
  EXPECT_EQ(At(40).idle_for, absl::ZeroDuration());
  slot_.inactive_for = absl::Minutes(1);
  slot_.behind_for = absl::Hours(2);
  EXPECT_EQ(At(50).idle_for, absl::Hours(2));
  slot_.state = SlotState::kActive;
  EXPECT_EQ(At(60).idle_for, std::nullopt);
}

}  // namespace
}  // namespace walpost

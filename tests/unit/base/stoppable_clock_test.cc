#include "walpost/base/stoppable_clock.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

struct ManualClock : Clock {
  absl::Time Now() const override { return now; }
  int64_t WallTimeUs() const override { return 0; }
  void Sleep(absl::Duration duration) const override { now += duration; }
  bool stop_requested() const override { return now >= stop_at; }

  mutable absl::Time now;
  absl::Time stop_at = absl::InfiniteFuture();
};

TEST(StoppableClockTest, StopsAloneOrWithItsParent) {
  ManualClock parent;
  StoppableClock clock(parent);
  EXPECT_FALSE(clock.TakeSignOfLife());
  clock.RequestStop(/*for_good=*/false);
  EXPECT_TRUE(clock.stop_requested());
  EXPECT_FALSE(clock.stop_is_for_good());
  EXPECT_TRUE(clock.TakeSignOfLife());

  clock.ClearStop();
  parent.stop_at = parent.now + absl::Seconds(2);
  EXPECT_TRUE(SleepUnlessStopped(absl::Seconds(1), clock));
  EXPECT_FALSE(SleepUnlessStopped(absl::Hours(1), clock));
  EXPECT_EQ(parent.now, parent.stop_at);
  EXPECT_TRUE(clock.stop_is_for_good());
}

}  // namespace
}  // namespace walpost

#include "walpost/kafka/throttle.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

constexpr absl::Time kStart = absl::UnixEpoch();
const absl::Time kLater = kStart + absl::Hours(1);

TEST(ThrottleTest, AShortPauseIsKeptAndLimitsNothingAfterwards) {
  Throttle throttle;
  throttle.OnPause(kStart, absl::Milliseconds(300), 1000);
  EXPECT_FALSE(throttle.Admits(kStart + absl::Milliseconds(299), 0, 1));
  EXPECT_TRUE(throttle.Admits(kStart + absl::Milliseconds(300), 1 << 30, 1));
}

TEST(ThrottleTest, ALongPauseLimitsWhatIsUnconfirmedButAdmitsOneRecord) {
  Throttle throttle;
  throttle.OnPause(kStart, absl::Seconds(40), 4'000'000);
  EXPECT_TRUE(throttle.Admits(kLater, 99'000, 1000));
  EXPECT_FALSE(throttle.Admits(kLater, 100'000, 1000));
  EXPECT_TRUE(throttle.Admits(kLater, 0, 1'000'000));
}

TEST(ThrottleTest, TheLimitGrowsOnlyWhileItIsReached) {
  Throttle throttle;
  throttle.OnPause(kStart, absl::Seconds(40), 4'000'000);
  throttle.OnConfirmed(10'000'000);
  EXPECT_FALSE(throttle.Admits(kLater, 100'000, 1000));
  throttle.OnConfirmed(100'000);
  EXPECT_TRUE(throttle.Admits(kLater, 100'000, 1000));
}

}  // namespace
}  // namespace walpost

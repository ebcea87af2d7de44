#include "tests/unit/engine/engine_fixture.h"

namespace walpost {
namespace {

using EngineTest = EngineFixture;
using testing::ElementsAre;

TEST_F(EngineTest, AnOutageIsRiddenOutWithPauses) {
  failed_starts = {Outage("down"), NoAnswer("silent"), Outage("down")};
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
  EXPECT_EQ(status.view().reconnects, 3);
}

TEST_F(EngineTest, ALongOutageIsRetriedSlowlyUntilTheStop) {
  failed_starts.assign(1000, Outage("down"));
  EXPECT_TRUE(Relay({"a"}).ok());
  // Four or five a second for a minute, and then one every two seconds.
  EXPECT_GT(sessions, 260);
  EXPECT_LT(sessions, 360);
}

TEST_F(EngineTest, ARestartIsNoFailureAndHasNoPause) {
  failed_starts = {RestartSession(), RestartSession(), StopRequested()};
  EXPECT_TRUE(Relay({"a"}).ok());
  EXPECT_EQ(sessions, 3);
  EXPECT_EQ(clock.elapsed(), absl::ZeroDuration());
  EXPECT_EQ(status.view().reconnects, 0);
}

TEST_F(EngineTest, HugeEventsRenewTheSessionOnceAMinuteAtMost) {
  const std::string huge(9 << 20, 'x');
  pause_after_event = absl::Seconds(5);
  EXPECT_TRUE(Relay({huge.c_str(), huge.c_str(), "a"}).ok());
  EXPECT_EQ(kafka.Delivered().size(), 3U);
  EXPECT_EQ(sessions, 2);
}

TEST_F(EngineTest, AGapEndsTheRun) {
  failed_starts = {absl::DataLossError("the slot is gone")};
  EXPECT_EQ(Relay({"a"}), failed_starts[0]);
  EXPECT_EQ(sessions, 1);
}

TEST_F(EngineTest, AnErrorThatNobodyHasNamedEndsTheRun) {
  failed_starts = {absl::AlreadyExistsError("a unique violation")};
  EXPECT_EQ(Relay({"a"}), failed_starts[0]);
  EXPECT_EQ(sessions, 1);
}

}  // namespace
}  // namespace walpost

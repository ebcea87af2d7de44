#include "walpost/postgres/consistent_point.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

TEST(ConsistentPointTest, IsUnknownWhereTheServerDoesNotTell) {
  ConsistentPoint point;
  point.Note("exec_replication_command", "received replication command: LOGICAL 0/0", "");
  EXPECT_FALSE(point.is_reported());
  EXPECT_EQ(point.get(), std::nullopt);
  point.Note("CreateDecodingContext", "starting", "after 1/B0, reading from 1/A0.");
  point.Note("SnapBuildRestore", "a line with no position in it", "");
  EXPECT_TRUE(point.is_reported());
  EXPECT_EQ(point.get(), std::nullopt);
}

TEST(ConsistentPointTest, IsUnknownUntilTheLastStep) {
  ConsistentPoint point;
  point.Note("CreateDecodingContext", "starting", "after 1/B0, reading from 1/A0.");
  EXPECT_EQ(point.get(), std::nullopt);
  point.Note("SnapBuildFindSnapshot", "starting point at 1/A0", "Waiting for 1 older than 740.");
  EXPECT_EQ(point.get(), std::nullopt);
  point.Note("SnapBuildFindSnapshot", "consistent point at 1/C8", "No old transactions.");
  EXPECT_EQ(point.get(), Lsn{0x1000000C8});
}

TEST(ConsistentPointTest, IsFoundAnywhereInATranslatedLine) {
  for (const char* message : {"1/0000C8で一貫性ポイント", "Punkt bei 1/C8 gefunden", "点1/C8"}) {
    ConsistentPoint point;
    point.Note("SnapBuildRestore", message, "");
    EXPECT_EQ(point.get(), Lsn{0x1000000C8}) << message;
  }
}

}  // namespace
}  // namespace walpost

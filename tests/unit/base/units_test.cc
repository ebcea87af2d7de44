#include "walpost/base/units.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

TEST(UnitsTest, SizesNeverShowAWholeLargerUnit) {
  EXPECT_EQ(FormatSize(0), "0 B");
  EXPECT_EQ(FormatSize(1023), "1023 B");
  EXPECT_EQ(FormatSize(1024), "1.0 KiB");
  EXPECT_EQ(FormatSize((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(FormatSize(-1.5 * (1 << 30)), "-1.5 GiB");
  EXPECT_EQ(FormatSize(0x1p72), "4096.0 EiB");
}

TEST(UnitsTest, TimeSpansShowTheirTwoLargestUnits) {
  EXPECT_EQ(FormatTimeSpan(absl::Milliseconds(59999)), "59s");
  EXPECT_EQ(FormatTimeSpan(absl::Seconds(61)), "1m 1s");
  EXPECT_EQ(FormatTimeSpan(absl::Minutes(125)), "2h 5m");
  EXPECT_EQ(FormatTimeSpan(absl::Hours(76)), "3d 4h");
}

TEST(UnitsTest, ReadsSizesAsPeopleTypeThem) {
  EXPECT_EQ(ParseSize("123"), 123);
  for (const char* text : {"1.5GB", " 1.5 GiB ", "1536mb", "1.5g", "1536Mi"})
    EXPECT_EQ(ParseSize(text), 3 << 29) << text;
  for (const char* text :
       {"", "GB", "-1", "1e3", "1,5GB", "1.2.3", "5 apples", "99999999TB", "nan"})
    EXPECT_EQ(ParseSize(text), std::nullopt) << text;
}

TEST(UnitsTest, ReadsDurationsAsPeopleTypeThem) {
  for (const char* text : {"5400", "5400s", "90m", "90 min", "1.5H"})
    EXPECT_EQ(ParseDuration(text), absl::Minutes(90)) << text;
  EXPECT_EQ(ParseDuration("250ms"), absl::Milliseconds(250));
  EXPECT_EQ(ParseDuration("2d"), absl::Hours(48));
  for (const char* text : {"", "h", "-5s", "1GB", "inf"})
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
}

}  // namespace
}  // namespace walpost

#include "walpost/text/date_format.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>

namespace walpost {
namespace {

std::string Formatted(absl::string_view pattern, int64_t time_ms) {
  Arena arena;
  TextWriter out(arena);
  DateFormat::Compile(pattern).value().Append(time_ms, out);
  return std::string(out.text());
}

TEST(DateFormatTest, ReadsWhatItWritesInBothCalendars) {
  constexpr char kPattern[] = "G yyyy MMM d hh:mm:ss.SSS a Z";
  constexpr int64_t kRangeMs = 5000 * 366 * kDayMs;
  const DateFormat format = DateFormat::Compile(kPattern).value();
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const int64_t time_ms = static_cast<int64_t>(random() % (2 * kRangeMs)) - kRangeMs;
    EXPECT_EQ(format.Parse(Formatted(kPattern, time_ms)), time_ms);
  }
}

TEST(DateFormatTest, TheJulianCalendarEndsWhereJavasDoes) {
  constexpr int64_t kFirstGregorianMs = -12'219'292'800'000;
  EXPECT_EQ(Formatted("yyyy-MM-dd", kFirstGregorianMs), "1582-10-15");
  EXPECT_EQ(Formatted("yyyy-MM-dd", kFirstGregorianMs - 1), "1582-10-04");
}

TEST(DateFormatTest, TheEndsOfTheRangeDoNotOverflow) {
  EXPECT_EQ(Formatted("yyyy-MM-dd w", INT64_MAX), "292278994-08-17 34");
  EXPECT_EQ(Formatted("G yyyy-MM-dd", INT64_MIN), "BC 292269055-12-02");
  const DateFormat format = DateFormat::Compile("yyyy MM dd HH").value();
  EXPECT_EQ(format.Parse("999999999 999999999 999999999 999999999"), std::nullopt);
  EXPECT_EQ(format.Parse("2024 1 1 99999999999999999999"), std::nullopt);
}

TEST(DateFormatTest, RefusesWhatItCannotReadAsJavaWould) {
  for (const char* pattern : {"yyyy-MM-ddTHH", "'open", "XXXX"})
    EXPECT_FALSE(DateFormat::Compile(pattern).ok()) << pattern;
  for (const char* pattern : {"YYYY-MM-dd", "dd/MM/yy", "yyyy ww", "yyyy EEE"})
    EXPECT_FALSE(DateFormat::Compile(pattern).value().CheckParsable().ok()) << pattern;
  EXPECT_EQ(DateFormat::Compile("d/M/y").value().Parse("1/1/24"), std::nullopt);
  EXPECT_EQ(DateFormat::Compile("HH z").value().Parse("01 PST"), std::nullopt);
}

}  // namespace
}  // namespace walpost

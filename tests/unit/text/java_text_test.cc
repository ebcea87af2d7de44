#include "walpost/text/java_text.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

TEST(JavaTextTest, DoublesChangeNotationWhereJavaDoes) {
  const std::pair<double, const char*> cases[] = {
      {0.0, "0.0"},         {-0.0, "-0.0"},           {100, "100.0"},
      {0.001, "0.001"},     {0.00099, "9.9E-4"},      {9999999, "9999999.0"},
      {1e7, "1.0E7"},       {-12.5, "-12.5"},         {12345678.9, "1.23456789E7"},
      {5e-324, "4.9E-324"}, {-INFINITY, "-Infinity"}, {NAN, "NaN"}};
  for (const auto& [value, expected] : cases) {
    std::string text = "x";
    AppendJavaDouble(value, text);
    EXPECT_EQ(text, absl::StrCat("x", expected));
  }
}

TEST(JavaTextTest, FloatsTakeTheirOwnShortestDigits) {
  std::string text;
  for (const float value : {0.1F, 1e-45F, 3.4028235e38F}) AppendJavaFloat(value, text += ' ');
  EXPECT_EQ(text, " 0.1 1.4E-45 3.4028235E38");
}

TEST(JavaTextTest, RandomDoublesReadBack) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const double value = i % 2 == 0 ? std::bit_cast<double>(random())
                                    : std::ldexp(static_cast<double>(random()), -40 - i % 40);
    if (std::isnan(value)) continue;
    std::string text;
    AppendJavaDouble(value, text);
    EXPECT_EQ(std::strtod(text.c_str(), nullptr), value) << text;
  }
}

std::string Unscaled(absl::string_view text, std::optional<int> scale) {
  Arena arena;
  const std::optional<Decimal> decimal = ParseDecimal(text, scale, arena);
  if (!decimal) return "malformed";
  return absl::StrCat(absl::BytesToHexString(decimal->unscaled), "/", decimal->scale);
}

TEST(JavaTextTest, DecimalsAreMinimalTwosComplement) {
  EXPECT_EQ(Unscaled("-0.00", 2), "00/2");
  EXPECT_EQ(Unscaled("1.27", 2), "7f/2");
  EXPECT_EQ(Unscaled("1.28", 2), "0080/2");
  EXPECT_EQ(Unscaled("-1.28", 2), "80/2");
  EXPECT_EQ(Unscaled("-1.29", 2), "ff7f/2");
  EXPECT_EQ(Unscaled("-4294967296", 0), "ff00000000/0");
}

TEST(JavaTextTest, DecimalsAreRescaled) {
  EXPECT_EQ(Unscaled("12.500", std::nullopt), "7d/1");
  EXPECT_EQ(Unscaled("100.0", std::nullopt), "64/0");
  EXPECT_EQ(Unscaled("1", 2), "64/2");
  EXPECT_EQ(Unscaled("-9.95", 1), "9c/1");
  EXPECT_EQ(Unscaled("1249", -2), "0c/-2");
}

TEST(JavaTextTest, OnlyPlainNumbersAreDecimals) {
  for (const char* text : {"", "-", ".", "NaN", "1e5", "1.2.3", " 1"}) {
    EXPECT_EQ(Unscaled(text, 0), "malformed") << text;
  }
}

TEST(JavaTextTest, DecimalsPrintAsBigDecimalDoes) {
  const auto both = [](absl::string_view unscaled, int scale) {
    std::string text;
    AppendJavaDecimal(unscaled, scale, text);
    AppendPlainDecimal(unscaled, scale, text += ' ');
    return text;
  };
  EXPECT_EQ(both("\x01", 6), "0.000001 0.000001");
  EXPECT_EQ(both("\xff", 7), "-1E-7 -0.0000001");
  EXPECT_EQ(both("\x0c", -2), "1.2E+3 1200");
  EXPECT_EQ(both({"\0", 1}, 9), "0E-9 0.000000000");
  EXPECT_EQ(both({"\0", 1}, -1), "0E+1 0");
}

TEST(JavaTextTest, RandomDecimalsReadBack) {
  std::mt19937 random(2);
  for (int i = 0; i < 500; ++i) {
    std::string text = absl::StrCat(i % 2 == 0 ? "-" : "", 1 + random() % 9);
    const int scale = static_cast<int>(random() % 30) + 1;
    for (size_t n = random() % 60 + scale; n > 0; --n) absl::StrAppend(&text, random() % 10);
    text.insert(text.size() - scale, ".");
    Arena arena;
    std::string back;
    AppendPlainDecimal(ParseDecimal(text, scale, arena).value_or(Decimal{}).unscaled, scale, back);
    EXPECT_EQ(back, text);
  }
}

}  // namespace
}  // namespace walpost

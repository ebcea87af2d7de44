#include "walpost/base/regex.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace walpost {
namespace {

bool RegexMatches(absl::string_view pattern, absl::string_view text) {
  return Regex::Compile(pattern).value().Matches(text);
}

// The rewritten text, or the error's message.
std::string Rewritten(absl::string_view pattern, absl::string_view replacement,
                      absl::string_view text) {
  const auto compiled = Replacement::Compile(Regex::Compile(pattern).value(), replacement);
  const absl::StatusOr<std::string> result =
      compiled.ok() ? compiled->Rewrite(text) : compiled.status();
  return result.ok() ? *result : std::string(result.status().message());
}

TEST(RegexTest, MatchesOnlyTheWholeText) {
  EXPECT_TRUE(RegexMatches("public\\.out.*", "public.outbox"));
  EXPECT_FALSE(RegexMatches("outbox", "public.outbox"));
  EXPECT_FALSE(RegexMatches("public", "public.outbox"));
  EXPECT_TRUE(RegexMatches("a|ab", "ab"));
  EXPECT_TRUE(RegexMatches("", {}));
}

TEST(RegexTest, IgnoresCaseOnRequest) {
  EXPECT_FALSE(RegexMatches("outbox", "Outbox"));
  EXPECT_TRUE(Regex::Compile("outbox", Regex::Case::kInsensitive)->Matches("Outbox"));
}

TEST(RegexTest, DotStopsAtJavasLineTerminators) {
  for (const char* end : {"\n", "\r", "\u0085", "\u2028", "\u2029"}) {
    EXPECT_FALSE(RegexMatches(".", end));
    EXPECT_TRUE(RegexMatches("(?s).", end));
  }
  for (const char* other : {"\v", "\f", "é", "😀"}) EXPECT_TRUE(RegexMatches(".", other));
  EXPECT_FALSE(RegexMatches("[.]", "x"));
  EXPECT_FALSE(RegexMatches("[].]", "("));
}

TEST(RegexTest, ReadsJavasEscapes) {
  EXPECT_TRUE(RegexMatches("\\p{Alpha}+[\\p{Digit}_]+\\P{Alnum}", "ab1_-"));
  EXPECT_FALSE(RegexMatches("\\p{Alpha}", "é"));
  EXPECT_TRUE(RegexMatches("\\p{IsLatin}\\p{L}\\u00e9", "aéé"));
  EXPECT_TRUE(RegexMatches("\\Qa.[b\\E.", "a.[bc"));
  EXPECT_TRUE(RegexMatches("\\Qa.", "a."));
}

TEST(RegexTest, RefusesWhatItCannotRead) {
  for (const char* pattern : {"(", "*.outbox", "a\\", "[a-z&&[^b]]", "[a[b]]"}) {
    EXPECT_THAT(std::string(Regex::Compile(pattern).status().message()),
                testing::HasSubstr(pattern));
  }
}

TEST(RegexTest, RunawayMatchIsAnError) {
  EXPECT_THAT(Rewritten("(a+)+", "x", std::string(60, 'a') + "!"), testing::HasSubstr("simplify"));
}

TEST(ReplacementTest, FollowsJavasRules) {
  EXPECT_EQ(Rewritten("(?<v>.*)", "outbox.event.${v}", "Order"), "outbox.event.Order");
  EXPECT_EQ(Rewritten("(a)(b)?", "$0-$1-$2-$10-\\$1", "a"), "a-a--a0-$1");
  EXPECT_EQ(Rewritten("a", "x", "ab"), "ab");
  EXPECT_EQ(Rewritten("a|ab", "x", "ab"), "xb");
  EXPECT_EQ(Rewritten("(.*?)", "x", "ab"), "xab");
}

TEST(ReplacementTest, NamesTheFault) {
  EXPECT_THAT(Rewritten("(a)", "${b}", "a"), testing::HasSubstr("no group named 'b'"));
  EXPECT_THAT(Rewritten("(a)", "$2", "a"), testing::HasSubstr("no group 2"));
  EXPECT_THAT(Rewritten("(a)", "${b", "a"), testing::HasSubstr("lacks its '}'"));
  EXPECT_THAT(Rewritten("(a)", "x$", "a"), testing::HasSubstr("dollar sign"));
  EXPECT_THAT(Rewritten("(a)", "x\\", "a"), testing::HasSubstr("backslash"));
}

}  // namespace
}  // namespace walpost

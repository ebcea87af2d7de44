#include "walpost/ops/record_digest.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

bool ExpandsAlike(absl::string_view ours, absl::string_view debeziums) {
  RecordReader reader;
  const auto lenient = [&](absl::string_view value) {
    return RecordDigest::Of({.value = value}, RecordDigest::Scope::kExpanded, reader)->lenient;
  };
  return lenient(ours) == lenient(debeziums);
}

TEST(RecordDigestTest, ToleratesDebeziumsExpansionAndNothingElse) {
  EXPECT_TRUE(ExpandsAlike(R"({"a":null,"b":[],"c":10.50})", R"({"c":10.5})"));
  EXPECT_TRUE(
      ExpandsAlike(R"({"l":[{"a":1},{"b":2}]})", R"({"l":[{"b":null,"a":1},{"b":2,"a":null}]})"));
  EXPECT_TRUE(ExpandsAlike(R"({"l":[1,"a"]})", R"("{\"l\": [1, \"a\"]}")"));
  EXPECT_FALSE(ExpandsAlike(R"({"l":[1,2]})", R"({"l":[2,1]})"));
  EXPECT_FALSE(ExpandsAlike(R"({"a":1,"b":2})", R"({"a":2,"b":1})"));
  EXPECT_FALSE(ExpandsAlike(R"({"a":"1"})", R"({"a":1})"));
  EXPECT_FALSE(ExpandsAlike(R"({"a":9007199254740993})", R"({"a":9007199254740992})"));
}

TEST(RecordDigestTest, NamesThePartsThatDifferAndShowsValuesOnlyOnRequest) {
  RecordReader reader;
  const EncodedHeader ours[] = {{"type", "A"}, {"traceparent", "1"}};
  const EncodedHeader theirs[] = {{"type", "B"}, {"extra", "x"}};
  const RecordTexts row =
      *TextsOf({.key = "k", .value = R"({"a":{"b":1,"c":2}})", .headers = ours}, reader);
  const RecordTexts record =
      *TextsOf({.key = "l", .value = R"({"a":{"b":1},"d":3})", .headers = theirs}, reader);
  const auto shown = [&](bool with_values) {
    std::vector<std::string> lines;
    for (const Difference& each : DiffRecords(row, record, with_values, reader))
      lines.push_back(absl::StrCat(each.part, ":", each.in_row, ":", each.in_record));
    return lines;
  };
  EXPECT_THAT(
      shown(false),
      testing::ElementsAre("key::", "value a.c::", "value d::", "header type::", "header extra::"));
  EXPECT_THAT(shown(true), testing::Contains("value a.c:2:(absent)"));
}

}  // namespace
}  // namespace walpost

#include "walpost/base/json.h"

#include <gtest/gtest.h>

#include "walpost/base/json_reader.h"

namespace walpost {
namespace {

TEST(JsonReaderTest, KeepsKindsAndDigits) {
  const JsonValue root =
      ParseJson(R"({"n":18446744073709551615,"s":"7","b":true,"l":[1.50,null],"z":"a\u0000"})")
          .value();
  EXPECT_EQ(root.Find("n")->Integer<uint64_t>(), UINT64_MAX);
  EXPECT_EQ(root.Find("n")->Integer<int64_t>(), std::nullopt);
  EXPECT_EQ(root.Find("s")->Integer<int>(), std::nullopt);
  EXPECT_EQ(root.Find("s")->String(), "7");
  EXPECT_EQ(root.Find("b")->Boolean(), true);
  EXPECT_EQ(root.Find("l")->children[0].text, "1.50");
  EXPECT_EQ(root.Find("l")->children[0].Integer<int>(), std::nullopt);
  EXPECT_EQ(root.Find("l")->children[1].kind, JsonValue::Kind::kNull);
  EXPECT_EQ(root.Find("z")->text.size(), 2);
  EXPECT_EQ(root.Find("missing"), nullptr);
}

TEST(JsonReaderTest, IsStrictAndBoundedUnlessTold) {
  EXPECT_FALSE(ParseJson("").ok());
  EXPECT_FALSE(ParseJson("[1,]").ok());
  EXPECT_TRUE(ParseJson("[1,] // one", {.hand_written = true}).ok());
  EXPECT_FALSE(ParseJson("[1,2]", {.max_values = 2}).ok());
  EXPECT_FALSE(ParseJson(std::string(100'000, '[') + std::string(100'000, ']')).ok());
}

TEST(JsonWriterTest, IndentsWithoutTouchingStrings) {
  const Json json = Json::Object({{"a", Json::Array({1, "{,\":"})}, {"b", Json::Array({})}});
  EXPECT_EQ(json.Indented(), "{\n  \"a\": [\n    1,\n    \"{,\\\":\"\n  ],\n  \"b\": []\n}");
}

}  // namespace
}  // namespace walpost

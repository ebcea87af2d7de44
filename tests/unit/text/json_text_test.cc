#include "walpost/text/json_text.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "walpost/text/byte_block.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

// An exact-size copy on the heap lets the address sanitizer see a read past either end.
std::string JsonWrittenBy(void (*append)(absl::string_view, TextWriter&), absl::string_view text) {
  const std::vector<char> exact(text.begin(), text.end());
  Arena arena;
  TextWriter out(arena);
  append({exact.data(), exact.size()}, out);
  return std::string(out.text());
}

// One character: itself, as Jackson writes it, and as someone else might.
struct Spelling {
  absl::string_view text;
  absl::string_view jackson;
  absl::string_view other;
};

constexpr Spelling kSpellings[] = {
    {"a", "a", "\\u0061"},
    {" ", " ", "\\u0020"},
    {"-0", "-0", "-0"},
    {"{:,]", "{:,]", "{:,]"},
    {"/", "/", "\\/"},
    {"\"", "\\\"", "\\u0022"},
    {"\\", "\\\\", "\\u005c"},
    {"\n", "\\n", "\\u000a"},
    {"\b\t\f\r", "\\b\\t\\f\\r", "\\u0008\\u0009\\u000C\\u000d"},
    {{"\0", 1}, "\\u0000", "\\u0000"},
    {"\x1f", "\\u001F", "\\u001f"},
    {"\x7f", "\x7f", "\\u007f"},
    {"é", "é", "\\u00e9"},
    {"\uffff", "\uffff", "\\uFFFF"},
    {"😀", "\\uD83D\\uDE00", "\\ud83d\\ude00"},
    {"\U0010ffff", "\\uDBFF\\uDFFF", "\U0010ffff"},
    {"a long run of plain text, longer than a block",
     "a long run of plain text, longer than a block",
     "a long run of plain text, longer than a block"},
};

// Makes one random document twice: loosely spelt, and as it must come out.
struct JsonPair {
  void Both(absl::string_view text) {
    absl::StrAppend(&loose, text,
                    std::string(random() % 3 == 0 ? random() % 40 : 0, " \n\t\r"[random() % 4]));
    absl::StrAppend(&compact, text);
  }

  // Returns the string's own text.
  std::string String() {
    std::string text;
    loose += '"';
    compact += '"';
    for (size_t left = random() % 12; left > 0; --left) {
      const Spelling& spelling = kSpellings[random() % std::size(kSpellings)];
      absl::StrAppend(&text, spelling.text);
      absl::StrAppend(&loose, random() % 2 == 0 ? spelling.jackson : spelling.other);
      absl::StrAppend(&compact, spelling.jackson);
    }
    Both("\"");
    return text;
  }

  void Any(int depth) {
    constexpr absl::string_view kScalars[] = {
        "null", "true", "0", "-7", "10.50", "-0.0", "1e-0", "-0E+2", "12345678901234567890123"};
    const size_t choice = random() % (depth < 5 ? 4 : 2);
    if (choice == 0) return Both(kScalars[random() % std::size(kScalars)]);
    if (choice == 1) return static_cast<void>(String());
    Both(choice == 2 ? "[" : "{");
    for (size_t left = random() % 5; left > 0; --left) {
      if (choice == 3) {
        String();
        Both(":");
      }
      Any(depth + 1);
      if (left > 1) Both(",");
    }
    Both(choice == 2 ? "]" : "}");
  }

  std::mt19937 random;
  std::string loose;
  std::string compact;
};

TEST(JsonTextTest, RandomDocumentsComeOutCompact) {
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    JsonPair pair = {std::mt19937(seed)};
    pair.Any(0);
    ASSERT_TRUE(IsValidJson(pair.loose)) << "seed " << seed;
    ASSERT_EQ(JsonWrittenBy(AppendCompactJson, pair.loose), pair.compact) << "seed " << seed;
    // Taking a document apart and putting it together again changes nothing either.
    Arena arena;
    const auto rebuilt = ApplyLosses(pair.loose, {.null_members = true}, arena);
    if (pair.compact.find(":null") != std::string::npos) continue;
    ASSERT_EQ(JsonWrittenBy(AppendCompactJson, rebuilt.value()), pair.compact) << "seed " << seed;
  }
}

TEST(JsonTextTest, RandomStringsAreEscapedAndUnescaped) {
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    JsonPair pair = {std::mt19937(seed)};
    const std::string text = pair.String();
    ASSERT_EQ(JsonWrittenBy(AppendJsonString, text), pair.compact) << "seed " << seed;
    Arena arena;
    const std::string inside = pair.loose.substr(1, pair.loose.rfind('"') - 1);
    ASSERT_EQ(UnescapeJson(inside, arena), text) << "seed " << seed;
  }
}

TEST(JsonTextTest, TextThatGrowsSixfoldFits) {
  EXPECT_EQ(JsonWrittenBy(AppendJsonString, std::string(5000, '\1')).size(), 30002U);
}

TEST(JsonTextTest, OnlyTheIntegerMinusZeroLosesItsSign) {
  EXPECT_EQ(JsonWrittenBy(AppendCompactJson, R"([-0, -0.0, 1e-0, "-0", -0])"),
            R"([0,-0.0,1e-0,"-0",0])");
}

TEST(JsonTextTest, HalfASurrogatePair) {
  Arena arena;
  EXPECT_EQ(JsonWrittenBy(AppendCompactJson, R"(["\ud83dx"])"), R"(["\uD83Dx"])");
  EXPECT_EQ(UnescapeJson(R"(\ud83d\u0041)", arena), "?A");
}

TEST(JsonTextTest, Validity) {
  for (const char* text : {"", "{", "{} x", "{'a':1}", "[1,]", "[01]", "[\"\xff\"]", "[\"\n\"]"}) {
    EXPECT_FALSE(IsValidJson(text)) << text;
  }
  EXPECT_FALSE(IsValidJson({"{}\0x", 4}));
  EXPECT_TRUE(IsValidJson(std::string(100'000, '[') + std::string(100'000, ']')));
}

TEST(ByteBlockTest, PortableBitsAreTheProcessors) {
  for (uint32_t bits = 0; bits < 1U << 16; ++bits) {
    ByteLanes lanes = {};
    for (int lane = 0; lane < 16; ++lane) lanes[lane] = (bits >> lane & 1) * 0xff;
    ASSERT_EQ(PortableLaneBits(lanes), bits);
    ASSERT_EQ(LaneBits(lanes), bits);
  }
}

std::string OutlineOf(absl::string_view json) {
  Arena arena;
  TextWriter out(arena);
  AppendOutline(*IndexJson(json, arena).value(), out);
  return std::string(out.text());
}

TEST(JsonTreeTest, OutlineHoldsKeysAndTypesOnly) {
  EXPECT_EQ(OutlineOf(R"({"a":[1],"b":"x"})"), OutlineOf(R"({"a": [2, 3], "b": "y"})"));
  EXPECT_NE(OutlineOf(R"({"a":1})"), OutlineOf(R"({"b":1})"));
  EXPECT_NE(OutlineOf("[2147483647]"), OutlineOf("[2147483648]"));
  EXPECT_NE(OutlineOf("[[1],2]"), OutlineOf("[[1,2]]"));
  EXPECT_NE(OutlineOf("[]"), OutlineOf("[null]"));
}

TEST(JsonTreeTest, TheShapeOfALargeArrayHasOneNodeForEachKindOfElement) {
  const std::string kinds = R"(1,null,{"a":[1,"x"]},{"b":[1,"x"]},{"a":["x",1]},[],[[]],2.5)";
  std::string json = "[" + kinds;
  for (int i = 0; i < 5000; ++i) absl::StrAppend(&json, ",", kinds, R"(,{"a":[7,"y",8]})");
  json += ",true]";
  Arena arena;
  const JsonNode& root = *IndexJsonShape(json, arena).value();
  TextWriter out(arena);
  AppendOutline(root, out);
  EXPECT_EQ(out.text(), OutlineOf("[" + kinds + ",true]"));
  EXPECT_EQ(root.child_count, IndexJson(json, arena).value()->child_count);
}

TEST(JsonTreeTest, RefusesPastItsLimits) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  Arena arena;
  EXPECT_TRUE(IndexJson(nested(kMaxJsonDepth), arena).ok());
  EXPECT_FALSE(IndexJson(nested(kMaxJsonDepth + 1), arena).ok());
  std::string long_paths = "{\"" + std::string(100'000, 'k') + "\":[{}";
  for (int i = 0; i < 200; ++i) long_paths += ",{}";
  EXPECT_FALSE(IndexJson(long_paths + "]}", arena).ok());
}

TEST(JsonTreeTest, LossesTouchOnlyWhatTheyName) {
  constexpr char kJson[] = R"({"n":null,"e":[],"p":10.50,"in":[null,[],{"n":null}]})";
  Arena arena;
  EXPECT_EQ(*ApplyLosses(kJson, {.null_members = true}, arena),
            R"({"e":[],"p":10.50,"in":[null,[],{}]})");
  EXPECT_EQ(*ApplyLosses(kJson, {.empty_array_members = true, .digits = true}, arena),
            R"({"n":null,"p":10.5,"in":[null,[],{"n":null}]})");
}

}  // namespace
}  // namespace walpost

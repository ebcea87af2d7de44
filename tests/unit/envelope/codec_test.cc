// tests/system/differential holds well-formed values against Debezium. These are the rest.
#include "walpost/envelope/codec.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/fuzz/cell_fuzz.h"
#include "tests/unit/envelope/fixtures.h"

namespace walpost {
namespace {

std::string Converted(const std::string& type, absl::string_view text, Properties config = {}) {
  const Column column{.type = TypeCalled(type)};
  const std::optional<Codec> codec =
      FindCodec(RootType::Of(column), TypeModes::Read(Options(std::move(config))).value());
  if (!codec) return "left out";
  Arena arena;
  const Parsed value = codec->Parse(text, arena);
  return value ? Show(*value) : "fault";
}

TEST(CodecTest, ValuesThatTheSchemaCannotHoldAreFaults) {
  EXPECT_EQ(Converted("numeric", "NaN"), "fault");
  EXPECT_EQ(Converted("_int4", "{{1},{2}}"), "fault");
  EXPECT_EQ(Converted("_text", "{{a},{b}}"), "fault");
  EXPECT_EQ(Converted("interval", "178000000 years"), "fault");
  EXPECT_EQ(Converted("timestamp", "294276-12-31 00:00:00"), "fault");
  EXPECT_EQ(Converted("timestamp", "2263-01-01 00:00:00", {{"time.precision.mode", "nanoseconds"}}),
            "fault");
}

TEST(CodecTest, MalformedTextIsAFault) {
  EXPECT_EQ(Converted("int2", "32768"), "fault");
  EXPECT_EQ(Converted("int4", "1 "), "fault");
  EXPECT_EQ(Converted("bytea", "\\x0"), "fault");
  EXPECT_EQ(Converted("date", "01/02/2024"), "fault");
  EXPECT_EQ(Converted("_text", R"({"a\)"), "fault");
  EXPECT_EQ(Converted("hstore", R"("a"=>)"), "fault");
}

TEST(CodecTest, AnOffsetIsTakenOut) {
  EXPECT_EQ(Converted("timestamptz", "1900-01-01 00:19:32+00:19:33"),
            "'1899-12-31T23:59:59.000000Z'");
}

TEST(CodecTest, ReadsExtensionTypes) {
  EXPECT_EQ(Converted("vector", "[1,-2.5]"), "[1 -2.5]");
  EXPECT_EQ(Converted("sparsevec", "{3:1,4:2.5}/5"), "[5 [4 2.5 3 1]]");
  EXPECT_THAT(Converted("geometry", "0101000020E6100000"), testing::EndsWith("' 4326 null]"));
  EXPECT_THAT(Converted("geography", "010700000000000000"), testing::EndsWith("' null]"));
}

TEST(CodecTest, UnknownTypesFollowTheConfig) {
  EXPECT_EQ(Converted("_money", "{$1.00}"), "'{$1.00}'");
  EXPECT_EQ(Converted("pg_lsn", "0/1", {{"include.unknown.datatypes", " FALSE"}}), "left out");
  EXPECT_EQ(Converted("pg_lsn", "0/1",
                      {{"include.unknown.datatypes", "true"}, {"binary.handling.mode", "hex"}}),
            "'302f31'");
}

TEST(CodecTest, DamagedTextNeverBreaksTheSchema) {
  std::mt19937 random(3);
  for (size_t sample = 0; sample < std::size(kCellSamples); ++sample) {
    for (int mode = 0; mode < 150; ++mode) {
      std::string text = kCellSamples[sample].second;
      ASSERT_TRUE(FuzzCell(sample, mode, text)) << text << " in mode " << mode;
      text[random() % text.size()] = "\"\\,{}(9-.: \xff"[random() % 12];
      if (mode % 3 == 0) text.resize(random() % text.size());
      FuzzCell(sample, mode, text);
    }
  }
}

TEST(CodecTest, TheSchemaCheckSeesAPlantedFault) {
  EXPECT_FALSE(Conforms(Value::Integer(128), *RequiredSchema(Type::kInt8)));
  EXPECT_FALSE(Conforms(Value(), *RequiredSchema(Type::kString)));
}

}  // namespace
}  // namespace walpost

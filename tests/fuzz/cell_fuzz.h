// Feeds any text to the codec of any type, in any mode.
#pragma once

#include <algorithm>
#include <vector>

#include "tests/unit/envelope/fixtures.h"
#include "walpost/base/status.h"
#include "walpost/envelope/stand_ins.h"

namespace walpost {

// Whether a converter could write `value` under `schema`.
inline bool Conforms(const Value& value, const Schema& schema) {
  if (value.is_null()) return schema.optional;
  if (schema.type == Type::kBoolean) return value.kind() == Value::Kind::kBoolean;
  if (schema.type == Type::kInt64) return value.kind() == Value::Kind::kInteger;
  if (schema.type <= Type::kInt32) {
    const int64_t limit = schema.type == Type::kInt8    ? INT8_MAX
                          : schema.type == Type::kInt16 ? INT16_MAX
                                                        : INT32_MAX;
    return value.kind() == Value::Kind::kInteger && value.integer() <= limit &&
           value.integer() >= -limit - 1;
  }
  if (schema.type <= Type::kFloat64) return value.kind() == Value::Kind::kReal;
  if (schema.type <= Type::kBytes) return value.kind() == Value::Kind::kText;
  if (value.kind() != Value::Kind::kItems) return false;
  const std::span<const Value> items = value.items();
  if (schema.type == Type::kStruct && items.size() != schema.fields.size()) return false;
  for (size_t i = 0; i < items.size(); ++i) {
    const bool is_key = schema.type == Type::kMap && i % 2 == 0;
    const SchemaPtr& part = schema.type == Type::kStruct ? schema.fields[i].schema
                            : is_key                     ? schema.keys
                                                         : schema.items;
    if (!Conforms(items[i], *part)) return false;
  }
  return true;
}

// Each type, with a well-formed value.
inline constexpr std::pair<const char*, const char*> kCellSamples[] = {
    {"bool", "t"},
    {"int2", "-32768"},
    {"int8", "9223372036854775807"},
    {"float4", "-1.5e+10"},
    {"numeric", "-12345678901234567890.125"},
    {"money", "-$1,234.50"},
    {"date", "0044-03-15 BC"},
    {"time", "24:00:00"},
    {"timetz", "01:02:03.456+05:30:15"},
    {"timestamp", "2024-01-02 03:04:05.678"},
    {"timestamptz", "12345-01-02 03:04:05.678+00"},
    {"interval", "1 year -2 mons +3 days -04:05:06.7"},
    {"bytea", "\\x00ff10"},
    {"varbit", "0100000001"},
    {"hstore", R"("a"=>"b\"", "c"=>NULL)"},
    {"point", "(1,2)"},
    {"box", "(1,2),(3,4)"},
    {"lseg", "[(1,2),(3,4)]"},
    {"path", "((1,2),(3,4))"},
    {"polygon", "((1,2),(3,4),(5,6))"},
    {"circle", "<(1,2),3>"},
    {"line", "{1,2,3}"},
    {"geometry", "0101000020E6100000"},
    {"vector", "[1,2.5]"},
    {"sparsevec", "{1:2,17:3}/20"},
    {"_text", R"([0:2]={a,"b\\",NULL})"},
    {"_timestamp", R"({"2024-01-02 03:04:05",infinity})"},
    {"_hstore", R"({"\"a\"=>\"b\""})"},
};

// Returns whether the text was accepted. Ends the process if a value breaks its schema.
inline bool FuzzCell(uint8_t sample, uint8_t mode, absl::string_view text) {
  TypeModes modes;
  modes.time = static_cast<TypeModes::Time>(mode % 7);
  modes.decimal = static_cast<TypeModes::DecimalMode>(mode % 3);
  modes.binary = static_cast<TypeModes::Binary>(mode % 4);
  modes.hstore_as_map = modes.interval_as_string = mode / 7 % 2 == 0;
  const Column column{.type = TypeCalled(kCellSamples[sample % std::size(kCellSamples)].first),
                      .type_modifier = mode % 5 == 0 ? -1 : mode % 5 + 1,
                      .default_expression = std::string(text)};
  const Codec codec = FindCodec(RootType::Of(column), modes).value_or(Codec{});

  // An exact copy lets the address sanitizer see a read past the end.
  const std::vector<char> exact(text.begin(), text.end());
  Arena arena;
  const Parsed value = codec.Parse({exact.data(), exact.size()}, arena);
  CHECK(!value || Conforms(*value, codec.schema));
  const Value fallback = SchemaDefault(column, codec, arena);
  CHECK(fallback.is_null() || Conforms(fallback, codec.schema));
  return value.has_value();
}

}  // namespace walpost

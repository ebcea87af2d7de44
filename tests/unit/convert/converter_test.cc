#include "walpost/convert/converter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "walpost/base/status.h"

namespace walpost {
namespace {

using testing::HasSubstr;

// The bytes, "<null>", or the message of whatever failed.
std::string Converted(const std::string& class_name, const SchemaPtr& schema, Value value,
                      const Properties& properties = {},
                      ConverterRole role = ConverterRole::kValue) {
  const auto convert = [&]() -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Converter converter,
                     MakeConverter({"value.converter", class_name, Options(properties)}, role));
    ASSIGN_OR_RETURN(const Encoder encoder, converter(schema));
    Arena arena;
    NullableBytes bytes;
    Destination destination;
    RETURN_IF_ERROR(Encode(encoder, value, arena, destination, bytes));
    return std::string(bytes.value_or("<null>"));
  };
  const absl::StatusOr<std::string> result = convert();
  return result.ok() ? *result : std::string(result.status().message());
}

std::string BareJson(const SchemaPtr& schema, Value value, Properties properties = {},
                     ConverterRole role = ConverterRole::kValue) {
  properties["schemas.enable"] = "false";
  return Converted("JsonConverter", schema, value, properties, role);
}

std::string AsHeader(const SchemaPtr& schema, Value value) {
  return Converted("SimpleHeaderConverter", schema, value, {}, ConverterRole::kHeader);
}

SchemaPtr PriceSchema() {
  return Share(
      {.type = Type::kBytes, .name = kDecimalName, .version = 1, .parameters = {{"scale", "2"}}});
}

SchemaPtr PayloadSchema() {
  return Share({.type = Type::kDocument, .optional = true, .name = "p"});
}

TEST(ConverterTest, EachClassWritesAStructInItsOwnWay) {
  const SchemaPtr text = OptionalSchema(Type::kString);
  const SchemaPtr schema =
      Share({.type = Type::kStruct,
             .fields = {{"s", text},
                        {"none", text},
                        {"f", RequiredSchema(Type::kFloat32)},
                        {"price", PriceSchema()},
                        {"list", Share({.type = Type::kArray, .items = text})},
                        {"map", Share({.type = Type::kMap, .keys = text, .items = text})}}});
  const Value pair[] = {Value::Text("a"), Value()};
  const Value items[] = {Value::Text("\"\n"), Value(),
                         Value::Real(0.1F),   Value::Text("\x04\xe2"),
                         Value::Items(pair),  Value::Items(pair)};
  EXPECT_EQ(
      BareJson(schema, Value::Items(items)),
      R"({"s":"\"\n","none":null,"f":0.1,"price":"BOI=","list":["a",null],"map":{"a":null}})");
  EXPECT_EQ(Converted("StringConverter", schema, Value::Items(items)),
            "Struct{s=\"\n,f=0.1,price=12.50,list=[a, null],map={a=null}}");
  EXPECT_EQ(AsHeader(schema, Value::Items(items)),
            "{\"s\":\"\\\"\n"
            R"(","none":null,"f":0.1,"price":12.50,"list":["a",null],"map":{"a":null}})");
}

TEST(ConverterTest, ScalarsAsText) {
  const SchemaPtr timestamp = Share({.type = Type::kInt64, .name = kTimestampName});
  EXPECT_EQ(Converted("StringConverter", timestamp, Value::Integer(1704164645120)),
            "Tue Jan 02 03:04:05 UTC 2024");
  EXPECT_EQ(AsHeader(timestamp, Value::Integer(1704164645120)), "2024-01-02T03:04:05.120Z");
  EXPECT_EQ(AsHeader(Share({.type = Type::kInt32, .name = kDateName}), Value::Integer(19724)),
            "2024-01-02");
  EXPECT_EQ(AsHeader(RequiredSchema(Type::kBytes), Value::Text("hi")), "aGk=");
  EXPECT_EQ(AsHeader(OptionalSchema(Type::kInt32), Value()), "<null>");
  EXPECT_EQ(Converted("StringConverter", OptionalSchema(Type::kString), Value()), "<null>");
  EXPECT_EQ(Converted("StringConverter", OptionalSchema(Type::kString), Value::Text("")), "");
}

TEST(JsonConverterTest, SchemaMembersKeepConnectsOrder) {
  Schema price = *PriceSchema();
  price.doc = "Net";
  price.default_value = Value::Text("\x01");
  const Value items[] = {Value::Text("\x02")};
  EXPECT_EQ(
      Converted("JsonConverter",
                Share({.type = Type::kStruct, .name = "Row", .fields = {{"p", Share(price)}}}),
                Value::Items(items), {{"decimal.format", "NUMERIC"}}),
      R"({"schema":{"type":"struct","fields":[{"type":"bytes","optional":false,)"
      R"("name":"org.apache.kafka.connect.data.Decimal","version":1,"doc":"Net",)"
      R"("parameters":{"scale":"2"},"default":0.01,"field":"p"}],"optional":false,"name":"Row"},)"
      R"("payload":{"p":0.02}})");
}

TEST(JsonConverterTest, NullStaysNullExceptInKeysOrOnRequest) {
  const SchemaPtr schema =
      Share({.type = Type::kInt32, .optional = true, .default_value = Value::Integer(7)});
  EXPECT_EQ(BareJson(schema, Value()), "null");
  EXPECT_EQ(BareJson(schema, Value(), {{"replace.null.with.default", "true"}}), "7");
  EXPECT_EQ(BareJson(schema, Value(), {}, ConverterRole::kKey), "7");
  EXPECT_EQ(
      BareJson(schema, Value(), {{"replace.null.with.default", "false"}}, ConverterRole::kKey),
      "null");
  EXPECT_THAT(BareJson(RequiredSchema(Type::kInt32), Value()), HasSubstr("requires a value"));
}

TEST(JsonConverterTest, QuotesWhatJsonHasNoNumberFor) {
  EXPECT_EQ(BareJson(RequiredSchema(Type::kFloat64), Value::Real(-INFINITY)), "\"-Infinity\"");
}

TEST(JsonConverterTest, LongBytesAreOneBase64Text) {
  const std::string bytes(10'000, '\0');
  EXPECT_EQ(BareJson(RequiredSchema(Type::kBytes), Value::Text(bytes)),
            "\"" + std::string(13'334, 'A') + "==\"");
}

TEST(JsonConverterTest, InfersTheSchemaOfADocument) {
  EXPECT_EQ(
      Converted("JsonConverter", PayloadSchema(),
                Value::Document(R"({"n": null, "e": [], "l": [{"x": 1}, {"x": 2.50}]})")),
      R"({"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"field":"n"},)"
      R"({"type":"array","items":{"type":"string","optional":true},"optional":true,"field":"e"},)"
      R"({"type":"array","items":{"type":"struct","fields":[{"type":"double","optional":true,)"
      R"("field":"x"}],"optional":true,"name":"p.l"},"optional":true,"field":"l"}],)"
      R"("optional":true,"name":"p"},"payload":{"n":null,"e":[],"l":[{"x":1},{"x":2.50}]}})");
}

TEST(JsonConverterTest, DocumentWithNoPossibleSchemaGoesOutWithout) {
  const std::string deep = std::string(2000, '[') + std::string(2000, ']');
  for (const std::string& json :
       {std::string(R"({"a":[1,"x"]})"), std::string(R"({"":1})"), deep}) {
    EXPECT_EQ(Converted("JsonConverter", PayloadSchema(), Value::Document(json)),
              R"({"schema":null,"payload":)" + json + "}");
  }
}

TEST(StringConverterTest, DocumentIsAStructWhereDebeziumMakesOne) {
  const auto text = [](absl::string_view json) {
    return Converted("StringConverter", PayloadSchema(), Value::Document(json));
  };
  EXPECT_EQ(text(R"({"a": [1, null], "b": {"c": "\u00e9"}})"), "Struct{a=[1, null],b=Struct{c=é}}");
  for (const char* json : {"[1, 2]", R"({"a": [1, "x"]})", R"({"a": [1, 2.5]})"}) {
    EXPECT_EQ(text(json), json);
  }
}

TEST(BytesConverterTest, PassesBytesAndDelegatesTheRest) {
  const Value bytes = Value::Text({"\0\xff", 2});
  const SchemaPtr text = RequiredSchema(Type::kString);
  const Properties delegate = {
      {"delegate.converter.type", "org.apache.kafka.connect.json.JsonConverter"},
      {"delegate.converter.type.schemas.enable", "false"}};
  EXPECT_EQ(Converted("ByteArrayConverter", RequiredSchema(Type::kBytes), bytes), bytes.text());
  EXPECT_EQ(Converted("BinaryDataConverter", RequiredSchema(Type::kBytes), bytes, delegate),
            bytes.text());
  EXPECT_EQ(Converted("BinaryDataConverter", text, Value::Text("a"), delegate), "\"a\"");
  EXPECT_THAT(Converted("BinaryDataConverter", text, bytes), HasSubstr("delegate.converter.type"));
  EXPECT_THAT(Converted("ByteArrayConverter", PriceSchema(), bytes), HasSubstr("only bytea"));
}

TEST(ConverterTest, RefusesByName) {
  constexpr char kProtobuf[] = "io.confluent.connect.protobuf.ProtobufConverter";
  EXPECT_THAT(Converted(kProtobuf, nullptr, {}), HasSubstr(kProtobuf));
  EXPECT_THAT(
      Converted("BinaryDataConverter", nullptr, {}, {{"delegate.converter.type", kProtobuf}}),
      HasSubstr(kProtobuf));
  EXPECT_THAT(Converted("StringConverter", nullptr, {}, {{"converter.encoding", "UTF-16"}}),
              HasSubstr("converter.encoding"));
}

}  // namespace
}  // namespace walpost

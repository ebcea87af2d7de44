// What the differential suite cannot show: faults, other people's schemas, and reading back.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/unit/convert/listed_registry.h"
#include "walpost/convert/avro_type.h"
#include "walpost/convert/registered_reader.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string RecordOf(absl::string_view fields) {
  return absl::StrCat(R"({"type":"record","name":"R","fields":[)", fields, "]}");
}

class AvroTest : public testing::Test {
 protected:
  static ConverterSettings Confluent(Properties keys = {}) {
    keys["schema.registry.url"] = "http://localhost";
    return {"value.converter", "io.confluent.connect.avro.AvroConverter", Options(keys)};
  }

  absl::StatusOr<Encoder> EncoderOf(const SchemaPtr& schema, const Properties& keys = {}) {
    ASSIGN_OR_RETURN(const Converter converter, MakeConverter(Confluent(keys), kRole, access_));
    return converter(schema);
  }

  absl::StatusOr<std::string> Write(const Encoder& encoder, const Value& value,
                                    absl::string_view topic = "t") {
    Destination destination = {.topic = topic};
    NullableBytes bytes;
    RETURN_IF_ERROR(encoder(value, arena_, destination, bytes));
    return std::string(bytes.value_or("<null>"));
  }

  absl::StatusOr<absl::string_view> Read(absl::string_view bytes) {
    return (*MakeRegisteredReader(Confluent(), kRole, access_))(bytes, {}, arena_);
  }

  // What comes back as JSON, or the error.
  std::string RoundTrip(const SchemaPtr& schema, const Value& value, const Properties& keys = {}) {
    const absl::StatusOr<std::string> bytes = Write(*EncoderOf(schema, keys), value);
    fault_ = Classify(bytes.status());
    return std::string(bytes.ok() ? *Read(*bytes) : bytes.status().message());
  }

  std::string RoundTripOf(absl::string_view json, const Properties& keys = {}) {
    return RoundTrip(payload_, Value::Document(json), keys);
  }

  static constexpr ConverterRole kRole = ConverterRole::kValue;
  const SchemaPtr payload_ = Share({.type = Type::kDocument, .optional = true, .name = "payload"});
  const SchemaPtr row_ = Share(
      {.type = Type::kStruct,
       .name = "R",
       .fields = {{"id", RequiredSchema(Type::kInt32)}, {"s", OptionalSchema(Type::kString)}}});
  const std::vector<Value> cells_ = {Value::Integer(-65), Value::Text("b")};
  ListedRegistry registry_;
  RegistryAccess access_ = {.registries = &registry_};
  Arena arena_;
  Fault fault_ = Fault::kNone;
};

TEST_F(AvroTest, AsksOnceForEachTopicAndNotAtAllForANull) {
  const Encoder encoder = *EncoderOf(row_);
  EXPECT_EQ(*Write(encoder, Value()), "<null>");
  EXPECT_EQ(*Write(encoder, Value::Items(cells_)), std::string("\0\0\0\0\1\x81\1\2\2b", 10));
  for (const char* topic : {"u", "t", "u"})
    EXPECT_TRUE(Write(encoder, Value::Items(cells_), topic).ok());
  EXPECT_THAT(registry_.subjects, ElementsAre("t-value", "u-value"));
}

TEST_F(AvroTest, NeitherAFailureNorAPlaceholderIsKept) {
  const Encoder encoder = *EncoderOf(RequiredSchema(Type::kBoolean));
  registry_.failure = NoAnswer("down");
  EXPECT_EQ(Classify(Write(encoder, Value::Boolean(true)).status()), Fault::kNoAnswer);
  registry_.failure = absl::OkStatus();
  registry_.allowed = RegistryUse::kPreview;
  EXPECT_EQ(*Write(encoder, Value::Boolean(true)), std::string("\0\0\0\0\0\1", 6));
  registry_.allowed = RegistryUse::kRegister;
  EXPECT_EQ(*Write(encoder, Value::Boolean(true)), std::string("\0\0\0\0\1\1", 6));
}

TEST_F(AvroTest, WritesInTheRegistrysSchemaByName) {
  registry_.latest = RecordOf(R"(
      {"name":"new","type":["null","int"],"default":null},
      {"name":"s","type":[{"type":"enum","name":"E","symbols":["a","b"]},"null"]},
      {"name":"id","type":"double"},
      {"name":"list","type":{"type":"array","items":"int"},"default":[]},
      {"name":"n","type":"long","default":5000000000},
      {"name":"real","type":"double","default":0.1},
      {"name":"word","type":"string","default":"x"})");
  EXPECT_EQ(RoundTrip(row_, Value::Items(cells_)),
            R"({"new":null,"s":"b","id":-65.0,"list":[],"n":5000000000,"real":0.1,"word":"x"})");
  const std::vector<Value> odd = {Value::Integer(1), Value::Text("c")};
  EXPECT_THAT(RoundTrip(row_, Value::Items(odd)), HasSubstr("field s is none of the symbols"));
  EXPECT_EQ(fault_, Fault::kEvent);
}

TEST_F(AvroTest, ARegistrysSchemaThatCannotHoldTheRecordIsNamedWithTheField) {
  for (const auto& [schema, complaint] :
       {std::pair(RecordOf(R"({"name":"id","type":"string"})"), "field id is of the type int"),
        std::pair(RecordOf(R"({"name":"x","type":"int"})"), "lacks the field x"),
        std::pair(RecordOf(R"({"name":"x","type":"int","default":null})"), "lacks the field x"),
        std::pair(RecordOf(R"({"name":"s","type":{"type":"bytes","logicalType":"decimal"}})"),
                  "field s is not a decimal"),
        std::pair(RecordOf(R"({"name":"x","type":["null","int"],"default":null})"),
                  "that schema lacks the field id"),
        std::pair(RecordOf("1"), "not an Avro schema"),
        std::pair(std::string(5000, '[') + std::string(5000, ']'), "too deeply")}) {
    registry_.latest = schema;
    EXPECT_THAT(RoundTrip(row_, Value::Items(cells_)),
                testing::AllOf(HasSubstr("subject t-value"), HasSubstr(complaint)));
    EXPECT_EQ(fault_, Fault::kTable);
  }
}

TEST_F(AvroTest, ARegistrysSchemaMustMeanTheSameByAValue) {
  const auto row_of = [](Type type, const char* name) {
    return Share({.type = Type::kStruct,
                  .name = "Row",
                  .fields = {{"v", Share({.type = type, .name = name})}}});
  };
  const SchemaPtr micros = row_of(Type::kInt64, "io.debezium.time.MicroTimestamp");
  const std::vector<Value> number = {Value::Integer(1)};
  for (const char* stated :
       {R"("connect.name":"io.debezium.time.Timestamp")", R"("logicalType":"timestamp-millis")"}) {
    registry_.latest =
        RecordOf(std::string(R"({"name":"v","type":{"type":"long",)") + stated + "}}");
    EXPECT_THAT(RoundTrip(micros, Value::Items(number)), HasSubstr("but a timestamp-millis"));
  }
  registry_.latest =
      RecordOf(R"({"name":"v","type":{"type":"long","logicalType":"timestamp-micros"}})");
  EXPECT_EQ(RoundTrip(micros, Value::Items(number)), R"({"v":1})");
  const std::vector<Value> bytes = {Value::Text("09")};
  registry_.latest = RecordOf(R"({"name":"v","type":"string"})");
  EXPECT_THAT(RoundTrip(row_of(Type::kBytes, ""), Value::Items(bytes)), HasSubstr("but a string"));
}

TEST_F(AvroTest, APayloadLosesNoValueOrIsABadEvent) {
  EXPECT_EQ(RoundTripOf(R"({"a":[{"x":1,"y":"é"},{"z":true,"x":2.5}],"b":null,"c":[]})"),
            R"({"a":[{"x":1.0,"y":"é","z":null},{"x":2.5,"y":null,"z":true}]})");
  EXPECT_EQ(RoundTripOf(R"({"a-b":1})", {{"scrub.invalid.names", "true"}}), R"({"a_b":1})");
  for (const char* json : {R"({"a-b":1})", R"({"a":[1,"x"]})", R"({"":1})"}) {
    EXPECT_THAT(RoundTripOf(json), testing::Not(HasSubstr("a-b")));
    EXPECT_EQ(fault_, Fault::kEvent) << json;
  }
  EXPECT_THAT(RoundTripOf(R"({"a-b":1,"a_b":2})", {{"scrub.invalid.names", "true"}}),
              HasSubstr("two fields of one name"));
}

TEST_F(AvroTest, APayloadThatWouldGrowWithoutBoundIsABadEvent) {
  std::string sparse = R"({"a":[{})";
  for (int i = 0; i < 1500; ++i) absl::StrAppend(&sparse, ",{\"m", i, "\":1}");
  EXPECT_THAT(RoundTripOf(sparse + "]}"), HasSubstr("differ too much"));
  std::string wide = R"({"m":1)";
  for (int i = 0; i < 22000; ++i) absl::StrAppend(&wide, ",\"m", i, "\":1");
  EXPECT_THAT(RoundTripOf(wide + "}"), HasSubstr("over 1 MiB"));
  EXPECT_EQ(fault_, Fault::kEvent);
}

TEST_F(AvroTest, DamagedRecordsAreReadAsBadEventsOrAsSomeJson) {
  const std::string whole =
      *Write(*EncoderOf(payload_), Value::Document(R"({"a":[{"x":"abc"}],"b":1.5,"c":true})"));
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_EQ(Classify(Read(whole.substr(0, size)).status()), Fault::kEvent) << size;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int i = 0; i < 500; ++i) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    EXPECT_THAT(Classify(Read(damaged).status()), testing::AnyOf(Fault::kNone, Fault::kEvent));
  }
}

TEST_F(AvroTest, KeysThatWouldChangeTheRecordsAreRefusedByName) {
  for (const char* key : {"use.latest.with.metadata", "value.subject.name.strategy"})
    EXPECT_THAT(EncoderOf(row_, {{key, "x"}}).status().message(), HasSubstr(key));
  EXPECT_FALSE(MakeConverter(Confluent(), ConverterRole::kHeader, access_).ok());
  for (const char* name :
       {"io.confluent.connect.json.JsonSchemaConverter",
        "io.confluent.connect.protobuf.ProtobufConverter",
        "com.amazonaws.services.schemaregistry.kafkaconnect.AWSKafkaAvroConverter"}) {
    EXPECT_THAT(MakeConverter({"k", name, Options()}, kRole, access_).status().message(),
                HasSubstr(name));
  }
}

TEST_F(AvroTest, ADelegateHasTheIdInItsBytesAndNotInHeaders) {
  const Options options(Properties{
      {"delegate.converter.type", "io.apicurio.registry.utils.converter.AvroConverter"},
      {"delegate.converter.type.apicurio.registry.url", "http://localhost/apis/registry/v2"}});
  const Converter converter = *MakeConverter({"k", "BinaryDataConverter", options}, kRole, access_);
  EXPECT_EQ(*Write(*converter(RequiredSchema(Type::kBoolean)), Value::Boolean(true)),
            std::string(8, '\0') + "\1\1");
}

TEST(AvroTypeTest, NamesTheFieldThatBreaksCompatibility) {
  const auto change = [](absl::string_view before, absl::string_view after) {
    return FindBreakingChange(**ParseAvroSchema(RecordOf(before)),
                              **ParseAvroSchema(RecordOf(after)));
  };
  const std::string id = R"({"name":"id","type":"int"})";
  const std::string optional = R"({"name":"id","type":["null","int"],"default":null})";
  const std::string cycle = R"({"name":"next","type":["null","R"],"default":null})";
  EXPECT_EQ(change("", id), "the field id is new and has no default");
  EXPECT_EQ(change(id, ""), "the field id is gone and had no default");
  EXPECT_EQ(change(optional, id), "the field id is no longer optional");
  EXPECT_EQ(change(id, R"({"name":"id","type":"string"})"), "the field id has changed its type");
  EXPECT_EQ(change(cycle, cycle + "," + optional), "");
}

}  // namespace
}  // namespace walpost

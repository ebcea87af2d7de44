#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost {
namespace {

constexpr char kCopyingRouter[] =
    "walpost.compatibility=Debezium transforms=o t.o.table.expand.json.payload=true "
    "t.o.type=io.debezium.transforms.outbox.EventRouter ";

std::string CopiedValue(const char* payload, absl::string_view more = "") {
  const PipelineRig rig(absl::StrCat(kCopyingRouter, more), RigOutbox("text"));
  const Output output = rig.Process(Operation::kInsert, {}, {"1", "order", "k", payload});
  return output.ok() ? std::string((*output)[0].value.value_or("<null>")) : Show(output);
}

TEST(LossyExpansionTest, LosesWhatDebeziumLoses) {
  EXPECT_EQ(CopiedValue(R"({"a":null,"b":[],"c":10.50,"d":-0,"e":[1,null]} more)"),
            R"({"c":10.5,"d":0,"e":[1,null]})");
  EXPECT_EQ(CopiedValue(R"({"a":1,"b":2,"a":"x"})"), R"({"a":"x","b":2})");
  EXPECT_EQ(CopiedValue(R"({"l":[{"a":[1]},{"a":[],"b":2}]})"),
            R"({"l":[{"a":[1],"b":null},{"a":[],"b":2}]})");
  EXPECT_EQ(CopiedValue(R"({"l":[[{"a":1}],[{"b":2}]]})"), R"({"l":[[{"a":1}],[{"a":null}]]})");
}

TEST(LossyExpansionTest, LeavesAsTextWhatDebeziumCannotType) {
  for (const char* payload :
       {"[1]", " {}", "{", R"({"":1})", R"({"a":[null]})", R"({"a":[1,2.5]})", R"({"a":[[],[1]]})",
        R"({"a":[1,3000000000]})", R"({"a":[{"p":1},{"p":2.5}]})", R"({"a":[{"p":1},null,{}]})",
        R"({"a":18446744073709551616})"}) {
    EXPECT_EQ(CopiedValue(payload, "value.converter=StringConverter"), payload);
  }
}

TEST(LossyExpansionTest, AKeyThatIsSetOnItsOwnStillHolds) {
  EXPECT_EQ(
      CopiedValue(R"({"a":null,"b":[]})", "t.o.table.json.payload.null.behavior=optional_bytes"),
      R"({"a":null})");
}

TEST(LossyExpansionTest, PaddingIsBounded) {
  std::string payload = R"({"l":[{})";
  for (int i = 0; i < 3000; ++i) absl::StrAppend(&payload, R"(,{"k)", i, R"(":1})");
  payload += "]}";
  EXPECT_EQ(CopiedValue(payload.c_str(), "value.converter=StringConverter"), payload);
}

TEST(LossyExpansionTest, AnEnvelopeHasTheSchemaOfItsOwnPayload) {
  const PipelineRig rig(
      absl::StrCat(kCopyingRouter, "t.o.table.fields.additional.placement=aggregateid:envelope"),
      RigOutbox("text"));
  EXPECT_THAT(rig.Insert({"1", "a", "k", R"({"l":[1]})"}), testing::HasSubstr(R"({"l":[1]})"));
  EXPECT_THAT(rig.Insert({"1", "a", "k", R"({"l":["x"]})"}), testing::HasSubstr(R"({"l":["x"]})"));
}

TEST(CompatibilityKeyTest, APayloadIsNotLeftAsTextWithAHiddenMemberInIt) {
  const std::string value =
      CopiedValue(R"({"card":"4111","mixed":[1,"a"]})",
                  "transforms=o,f,r t.o.table.fields.additional.placement=aggregateid:envelope "
                  "t.f.type=Flatten$Value t.r.type=ReplaceField$Value t.r.exclude=payload.card");
  EXPECT_EQ(value, R"({"payload.mixed":[1,"a"],"aggregateid":"k"})");
}

TEST(CompatibilityKeyTest, AValueThatCannotBeConvertedNeverBecomesANullKey) {
  Table outbox = RigOutbox();
  outbox.columns[2] = RigColumn("aggregateid", "numeric");
  EXPECT_THAT(PipelineRig(kCopyingRouter, outbox).Insert({"1", "a", "NaN", "{}"}),
              testing::StartsWith("error: column public.outbox.aggregateid"));
  EXPECT_THAT(PipelineRig("walpost.compatibility=debezium", outbox).Insert({"1", "a", "NaN", "{}"}),
              testing::HasSubstr(R"("aggregateid":null)"));
}

TEST(CompatibilityKeyTest, AValueThatCannotBeConvertedNeverBecomesATombstone) {
  Table table = RigOutbox();
  table.columns[2] = RigColumn("amount", "numeric");
  const PipelineRig rig(
      "walpost.compatibility=debezium transforms=row,one t.row.type=ExtractField$Value "
      "t.row.field=after t.one.type=ExtractField$Value t.one.field=amount",
      table);
  EXPECT_THAT(rig.Insert({"1", "a", "NaN", "{}"}),
              testing::StartsWith("error: column public.outbox.amount"));
}

}  // namespace
}  // namespace walpost

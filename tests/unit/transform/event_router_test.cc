#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

std::string Router(absl::string_view more = "") {
  return absl::StrCat("transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter ", more);
}

std::string Expanding(absl::string_view more = "") {
  return Router(absl::StrCat("t.o.table.expand.json.payload=true ", more));
}

std::string Placing(absl::string_view placements, absl::string_view more = "") {
  return Router(absl::StrCat("t.o.table.fields.additional.placement=", placements, " ", more));
}

std::string ValueFor(const PipelineRig& rig, const char* payload) {
  const Output output = rig.Process(Operation::kInsert, {}, {"1", "order", "k", payload});
  return output.ok() ? std::string((*output)[0].value.value_or("<null>")) : Show(output);
}

TEST(EventRouterTest, RoutesInsertsAndSnapshotRowsOnly) {
  const PipelineRig rig(Router(), RigOutbox());
  const PipelineRig::Row row = {"1", "order", "k", R"({"a": 1})"};
  constexpr char kEvent[] = R"(outbox.event.order k "{\"a\": 1}" {id=1})";
  EXPECT_EQ(rig.Insert(row), kEvent);
  EXPECT_EQ(Show(rig.Process(Operation::kRead, {}, row)), kEvent);
  EXPECT_EQ(rig.Update({}, row), "");
  EXPECT_EQ(rig.Delete(row), "");
  EXPECT_EQ(rig.plan->EventId({.after = RigCells(row)}), "1");
  EXPECT_TRUE(rig.pipeline->NeedsOnlyInserts());
}

TEST(EventRouterTest, ChangeOfPrimaryKeyIsANewEvent) {
  const PipelineRig rig(Router(), RigOutbox());
  EXPECT_EQ(rig.Update({"1", "a", "k", "1"}, {"2", "a", "k", "1"}),
            R"(outbox.event.a k "1" {__debezium.oldkey={"id":"1"},id=2})");
}

TEST(EventRouterTest, UpdateAndTruncateCanBeBadEvents) {
  Settings settings = RigSettings(Router("t.o.table.op.invalid.behavior=FATAL"));
  EXPECT_FALSE(PipelineRig(settings, RigOutbox()).pipeline->NeedsOnlyInserts());
  settings.skipped.truncates = false;
  const PipelineRig rig(settings, RigOutbox());
  EXPECT_THAT(rig.Update({}, {"1", "a", "k", "1"}), HasSubstr("table.op.invalid.behavior"));
  EXPECT_THAT(Show(rig.Process(Operation::kTruncate, {}, {})), HasSubstr("skipped.operations"));
}

TEST(EventRouterTest, ExpansionKeepsEveryMemberAndDigit) {
  for (const char* type : {"jsonb", "text"}) {
    const PipelineRig rig(Expanding(), RigOutbox(type));
    EXPECT_EQ(ValueFor(rig, R"({"n": null, "e": [], "p": 10.50, "big": 123456789012345678901})"),
              R"({"n":null,"e":[],"p":10.50,"big":123456789012345678901})");
    EXPECT_EQ(ValueFor(rig, R"( [{"a": 1}, {"b": 2}, "x"])"), R"([{"a":1},{"b":2},"x"])");
    EXPECT_EQ(ValueFor(rig, "42"), "\"42\"");
    EXPECT_EQ(ValueFor(rig, nullptr), "null");
    EXPECT_THAT(rig.pipeline->Notes(), AllOf(Contains(HasSubstr("null.behavior")),
                                             Contains(HasSubstr("empty.array.behavior"))));
  }
}

TEST(EventRouterTest, TextThatIsNotJsonIsSentWhole) {
  EXPECT_EQ(ValueFor(PipelineRig(Expanding(), RigOutbox("text")), "{} and more"),
            "\"{} and more\"");
}

TEST(EventRouterTest, IgnoreBehavioursDropMembers) {
  constexpr char kPayload[] = R"({"n": null, "e": [], "p": 1.0})";
  EXPECT_EQ(
      ValueFor(PipelineRig(Expanding("t.o.table.json.payload.null.behavior=ignore"), RigOutbox()),
               kPayload),
      R"({"e":[],"p":1.0})");
  EXPECT_EQ(ValueFor(PipelineRig(Expanding("t.o.table.json.payload.empty.array.behavior=ignore"),
                                 RigOutbox()),
                     kPayload),
            R"({"n":null,"p":1.0})");
}

TEST(EventRouterTest, InferredSchemaFollowsEachPayload) {
  const PipelineRig rig(Expanding("value.converter.schemas.enable=true"), RigOutbox());
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(ValueFor(rig, R"({"a": 1})"), HasSubstr("int32"));
    EXPECT_THAT(ValueFor(rig, R"({"a": 3000000000})"), HasSubstr("int64"));
    EXPECT_THAT(ValueFor(rig, nullptr), HasSubstr("io.debezium.data.Json"));
  }
}

TEST(EventRouterTest, EmptyPayloadBecomesATombstoneOnRequest) {
  const PipelineRig rig(Placing("id:envelope", "t.o.route.tombstone.on.empty.payload=true"),
                        RigOutbox("text"));
  for (const char* empty : {static_cast<const char*>(nullptr), "", " \n"}) {
    EXPECT_EQ(rig.Insert({"1", "a", "k", empty}), "outbox.event.a k <null> {id=1}");
  }
  EXPECT_EQ(ValueFor(rig, "{}"), R"({"payload":"{}","id":"1"})");
}

TEST(EventRouterTest, PlacesColumns) {
  const PipelineRig rig(Placing("n:header:N,id:HEADER,n:envelope:count,n:partition",
                                "t.o.table.expand.json.payload=true"),
                        RigOutbox("jsonb", {RigColumn("n", "int4")}));
  EXPECT_EQ(rig.Insert({"1", "a", "k", "{}", "3"}),
            R"(outbox.event.a[3] k {"payload":{},"count":3} {id=1,N=3,id=1})");
  EXPECT_EQ(rig.Insert({"1", "a", "k", "{}", nullptr}),
            R"(outbox.event.a k {"payload":{},"count":null} {id=1,N=<null>,id=1})");
  EXPECT_THAT(rig.Insert({"1", "a", "k", "{}", "-1"}), HasSubstr("negative"));
}

TEST(EventRouterTest, EnvelopeIsNamedAfterTheFirstEventOfItsVersion) {
  const PipelineRig rig(
      Placing("v:envelope",
              "t.o.table.field.event.schema.version=v value.converter.schemas.enable=true"),
      RigOutbox("text", {RigColumn("v", "int4")}));
  EXPECT_THAT(rig.Insert({"1", "a", "k", "", "1"}), HasSubstr(R"(outbox.a.Value","version":1})"));
  EXPECT_THAT(rig.Insert({"1", "b", "k", "", "1"}), HasSubstr(R"(outbox.a.Value","version":1})"));
  EXPECT_THAT(rig.Insert({"1", "b", "k", "", "2"}), HasSubstr(R"(outbox.b.Value","version":2})"));
}

TEST(EventRouterTest, NullBecomesTheDefaultOnlyInTheKeyOrOnRequest) {
  const Table table = RigOutbox("text", {RigColumn("c", "text", "'x'::text")});
  const std::string config = Placing("c:header", "t.o.table.field.event.key=c ");
  const PipelineRig::Row row = {"1", "a", "k", "", nullptr};
  EXPECT_EQ(PipelineRig(config, table).Insert(row), R"(outbox.event.a x "" {id=1,c=<null>})");
  EXPECT_EQ(
      PipelineRig(config + "value.converter.replace.null.with.default=true", table).Insert(row),
      R"(outbox.event.a x "" {id=1,c=x})");
}

TEST(EventRouterTest, TakesTheTimestampFromAColumn) {
  const auto time_ms = [](const char* type, const char* text) {
    const PipelineRig rig(Router("t.o.table.field.event.timestamp=at"),
                          RigOutbox("text", {RigColumn("at", type)}));
    const Output output = rig.Process(Operation::kInsert, {}, {"1", "a", "k", "", text});
    return output.ok() ? absl::StrCat((*output)[0].timestamp_ms.value_or(-1)) : Show(output);
  };
  EXPECT_EQ(time_ms("timestamp", "2024-01-02 03:04:05.123999"), "1704164645123");
  EXPECT_EQ(time_ms("timestamptz", "2024-01-02 03:04:05.12+00"), "1704164645120");
  EXPECT_EQ(time_ms("timestamptz", "2024-01-02 03:04:05+00"), "1704164645000");
  EXPECT_EQ(time_ms("timestamptz", nullptr), "5");
  EXPECT_THAT(time_ms("timestamptz", "infinity"), HasSubstr("outside"));
  EXPECT_THAT(time_ms("timestamp", "1960-01-01 00:00:00"), HasSubstr("before 1970"));
  EXPECT_THAT(time_ms("int8", "1"), HasSubstr("plain number"));
  EXPECT_THAT(time_ms("text", "x"), HasSubstr("table.field.event.timestamp"));
}

TEST(EventRouterTest, TopicThatKafkaWouldRejectIsABadEvent) {
  const PipelineRig rig(Router("t.o.route.topic.regex=to-(.*) t.o.route.topic.replacement=$1"),
                        RigOutbox());
  const std::string too_long(250, 'a');
  for (const char* route : {"a b", "é", "to-", "..", too_long.c_str()}) {
    EXPECT_THAT(rig.Insert({"1", route, "k", "\"secret\""}),
                AllOf(HasSubstr("would reject"), Not(HasSubstr("secret"))));
  }
  EXPECT_THAT(rig.Insert({"1", "to-position", "k", "1"}), HasSubstr("keeps its position"));
  EXPECT_THAT(rig.Insert({"1", nullptr, "k", "1"}), HasSubstr("'aggregatetype'"));
  EXPECT_EQ(rig.Insert({"1", "unmatched", "k", "1"}), R"(unmatched k "1" {id=1})");
}

TEST(EventRouterTest, MissingColumnIsNamedWithItsOption) {
  const PipelineRig rig(Placing("type:header"), RigOutbox());
  const auto names_both =
      AllOf(HasSubstr("'type'"), HasSubstr("transforms.o.table.fields.additional.placement"));
  EXPECT_THAT(std::string(rig.pipeline->CheckTable(RigOutbox()).message()), names_both);
  EXPECT_THAT(rig.Insert({"1", "a", "k", "1"}), names_both);
  EXPECT_EQ(rig.Delete({"1", "a", "k", "1"}), "");
  EXPECT_EQ(
      PipelineRig(Placing("type:header", "t.o.table.field.additional.missing=ignore"), RigOutbox())
          .Insert({"1", "a", "k", "1"}),
      R"(outbox.event.a k "1" {id=1})");
}

TEST(EventRouterTest, ConvertsOnlyTheColumnsThatItReads) {
  const Table table = RigOutbox("text", {RigColumn("unread", "int4")});
  const PipelineRig::Row row = {"1", "a", "k", "", "no number"};
  EXPECT_EQ(PipelineRig(Router(), table).Insert(row), R"(outbox.event.a k "" {id=1})");
  EXPECT_THAT(PipelineRig("", table).Insert(row), HasSubstr("error"));
}

TEST(EventRouterTest, HeartbeatsPassOrAreLeftOut) {
  EXPECT_EQ(Show(PipelineRig(Router(), RigOutbox()).pipeline->Heartbeat(PipelineRig::kProvenance)),
            R"(__debezium-heartbeat.db[0] Struct{serverName=db} {"ts_ms":5} {})");
  const PipelineRig rig(Router("value.converter=BinaryDataConverter"), RigOutbox("bytea"));
  EXPECT_EQ(Show(rig.pipeline->Heartbeat(PipelineRig::kProvenance)), "");
  EXPECT_THAT(rig.pipeline->Notes(), Contains(HasSubstr("no heartbeat records")));
  EXPECT_EQ(ValueFor(rig, "\\x6869"), "hi");
  EXPECT_FALSE(rig.pipeline->CheckTable(RigOutbox("text")).ok());
}

TEST(EventRouterTest, RefusesBadOptionsByName) {
  EXPECT_THAT(ConfigFault(Router("t.o.route.topic.replacement=${routedBy}")),
              AllOf(HasSubstr("transforms.o.route.topic.replacement"), HasSubstr("'routedBy'")));
  EXPECT_THAT(ConfigFault(Router("t.o.route.topic.regex=(")),
              HasSubstr("transforms.o.route.topic.regex"));
  EXPECT_THAT(ConfigFault(Placing("type:footer")), HasSubstr("type:footer"));
  EXPECT_THAT(ConfigFault(Expanding("t.o.field.name.adjustment.mode=avro")),
              HasSubstr("field.name.adjustment.mode"));
}

std::string Decoding(absl::string_view more = "") {
  return Expanding(
      absl::StrCat("transforms=d,o t.d.type=DecodeLogicalDecodingMessageContent ", more));
}

TEST(DecodeMessageTest, FeedsTheRouter) {
  const PipelineRig rig(Decoding(), RigOutbox());
  constexpr char kMessage[] =
      R"({"id": "e1", "aggregatetype": "a", "aggregateid": 7, "payload": {"p": 1.50, "n": null}})";
  EXPECT_EQ(rig.Message(kMessage), R"(outbox.event.a 7 {"p":1.50,"n":null} {id=e1})");
  EXPECT_EQ(rig.pipeline->EventId({true, "outbox", kMessage}), "e1");
  EXPECT_EQ(rig.Message(
                R"({"payload": "{\"x\": 1}", "id": 2, "aggregatetype": "b", "aggregateid": "k"})"),
            R"(outbox.event.b k {"x":1} {id=2})");
  EXPECT_EQ(PipelineRig(Decoding("t.d.fields.null.include=false"), RigOutbox()).Message(kMessage),
            R"(outbox.event.a 7 {"p":1.50} {id=e1})");
}

TEST(DecodeMessageTest, BadContentIsABadEventThatShowsNoneOfIt) {
  const PipelineRig rig(Decoding(), RigOutbox());
  for (const char* content :
       {"", "secret", R"(["secret"])", R"({"secret": 1})", "{\"secret\": \"\xff\"}"}) {
    EXPECT_THAT(rig.Message(content), AllOf(HasSubstr("error"), Not(HasSubstr("secret"))));
  }
}

TEST(DecodeMessageTest, EndlessNewShapesDoNoHarm) {
  const PipelineRig rig(Decoding(), RigOutbox());
  for (int i = 0; i < 2000; ++i) {
    const std::string payload = absl::StrCat("{\"k", i, "\":1}");
    ASSERT_EQ(
        rig.Message(R"({"id":1,"aggregatetype":"a","aggregateid":"k","payload":)" + payload + "}"),
        "outbox.event.a k " + payload + " {id=1}");
  }
}

}  // namespace
}  // namespace walpost

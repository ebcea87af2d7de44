// What the differential suite cannot show: refusals, faults, and what dead letters keep.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/base/fault.h"

namespace walpost {
namespace {

constexpr char kRouted[] = "t.o.type=EventRouter t.o.table.expand.json.payload=true ";

Table CardsTable() {
  return RigTable(
      "cards", {RigColumn("id", "int4"), RigColumn("pin", "text"), RigColumn("amount", "numeric")});
}

TEST(ConversionsTest, BadOptionsAreRefusedByName) {
  for (const auto& [options, key] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Cast$Value t.x.spec=a:bytes", "spec"},
           {"Cast$Value t.x.spec=int8,a:int8", "spec"},
           {"TimestampConverter$Value t.x.target.type=string", "format"},
           {"TimestampConverter$Value t.x.target.type=epoch", "target.type"},
           {"TimestampRouter t.x.timestamp.format=yyyyTMM", "timestamp.format"},
           {"HoistField$Key", "field"},
           {"SetSchemaMetadata$Value", "schema.name"},
           {"PartitionRouting t.x.partition.payload.fields=op t.x.partition.topic.num=0",
            "partition.topic.num"},
           {"TimezoneConverter t.x.converted.timezone=Mars/Olympus", "converted.timezone"},
           {"TimezoneConverter t.x.converted.timezone=Etc/../UTC", "converted.timezone"},
           {"TimezoneConverter t.x.converted.timezone=localtime", "converted.timezone"},
           {"TimezoneConverter t.x.converted.timezone=+19:00", "converted.timezone"},
           {"TimezoneConverter t.x.converted.timezone=UTC t.x.include.list=a:b:c", "include.list"},
           {"HeaderToValue t.x.fields=a,b t.x.headers=a t.x.operation=copy", "headers"}}) {
    EXPECT_THAT(ConfigFault(absl::StrCat("transforms=x t.x.type=", options)),
                testing::HasSubstr(absl::StrCat("transforms.x.", key)));
  }
  for (const std::string option :
       {"serializer.type=avro", "data.serializer.type=avro",
        "opentelemetry.tracing.attributes.enable=true", "metadata.source=generate",
        "metadata.source=value,time:header"}) {
    EXPECT_THAT(ConfigFault("value.converter=CloudEventsConverter value.converter." + option),
                testing::HasSubstr(option.substr(0, option.find('='))));
  }
  EXPECT_THAT(ConfigFault("key.converter=CloudEventsConverter"), testing::HasSubstr("only values"));
}

TEST(ConversionsTest, ABadValueIsTheEventsFaultAndABadTypeTheTables) {
  for (const auto& [options, fault] : std::initializer_list<std::pair<const char*, Fault>>{
           {"Cast$Value t.x.spec=pin:int8", Fault::kEvent},
           {"Cast$Value t.x.spec=amount:float64", Fault::kTable},
           {"TimestampConverter$Value t.x.field=pin t.x.target.type=unix t.x.format=MMM",
            Fault::kEvent},
           {"TimestampConverter$Value t.x.field=pin t.x.target.type=unix", Fault::kTable},
           {"TimestampConverter$Value t.x.field=id t.x.target.type=unix", Fault::kTable},
           {"TimestampRouter", Fault::kTable}}) {
    const PipelineRig rig(
        absl::StrCat("transforms=u,x t.u.type=ExtractNewRecordState t.x.type=", options),
        CardsTable());
    const absl::Status status = rig.Process(Operation::kInsert, {}, {"1", "4711", "2"}).status();
    EXPECT_EQ(Classify(status), fault) << options;
    EXPECT_THAT(std::string(status.message()), testing::Not(testing::HasSubstr("4711")));
  }
}

TEST(ConversionsTest, ANullPayloadAndANullMemberPass) {
  for (const char* options :
       {"Cast$Value t.x.spec=a:int8", "Flatten$Value", "ReplaceField$Value t.x.exclude=b",
        "InsertField$Value t.x.topic.field=b", "MaskField$Value t.x.fields=b",
        "HeaderToValue t.x.fields=b t.x.headers=id t.x.operation=copy",
        "TimestampConverter$Value t.x.field=a t.x.target.type=unix"}) {
    const PipelineRig rig(absl::StrCat(kRouted, "transforms=o,x t.x.type=", options), RigOutbox());
    EXPECT_EQ(rig.Insert({"1", "t", "k", nullptr}), "outbox.event.t k null {id=1}") << options;
    EXPECT_THAT(rig.Insert({"1", "t", "k", R"({"a":null})"}), testing::HasSubstr(R"({"a":null)"));
  }
}

TEST(ConversionsTest, AColumnStaysHiddenWhereverItIsMovedFirst) {
  for (const char* config :
       {"transforms=a,m t.a.type=Flatten$Value t.m.fields=after.pin",
        "transforms=a,b,m t.a.type=HoistField$Value t.a.field=e t.b.type=Flatten$Value "
        "t.b.delimiter=_ t.m.fields=e_after_pin",
        "transforms=u,a,m t.a.type=HoistField$Value t.a.field=row t.m.fields=row",
        "transforms=u,a,m t.a.type=Cast$Value t.a.spec=pin:int32 t.m.fields=pin",
        "transforms=u,a,b,m t.a.type=HeaderFrom$Value t.a.fields=pin t.a.headers=h "
        "t.a.operation=move t.b.type=HeaderToValue t.b.headers=h t.b.fields=code "
        "t.b.operation=move t.m.fields=code"}) {
    const PipelineRig rig(
        absl::StrCat("t.u.type=ExtractNewRecordState t.m.type=MaskField$Value ", config),
        CardsTable());
    EXPECT_TRUE(rig.pipeline->Hides("public.cards", "pin")) << config;
    EXPECT_EQ(rig.pipeline->Hides("public.cards", "amount"), absl::StrContains(config, "=row"))
        << config;
    for (const KeptCell& cell : rig.plan->Keep(RigCells({"1", "4711", "2"})))
      EXPECT_NE(cell.text, "4711") << config;
  }
}

TEST(ConversionsTest, ADeadLetterLacksTheMembersThatAreHiddenOnceFlattened) {
  for (const char* config :
       {"transforms=o,f,m t.m.type=MaskField$Value t.m.fields=card.pin",
        "transforms=o,f,m t.m.type=ReplaceField$Value t.m.include=n,card.kind",
        "transforms=o,h,f,m t.m.type=MaskField$Value t.m.fields=e.card.pin",
        "transforms=o,f,r,m t.r.type=ReplaceField$Value t.r.renames=card.pin:p "
        "t.m.type=MaskField$Value t.m.fields=p"}) {
    const PipelineRig rig(
        absl::StrCat(kRouted, "t.f.type=Flatten$Value t.h.type=HoistField$Value t.h.field=e ",
                     config),
        RigOutbox());
    const std::vector<KeptCell> kept =
        rig.plan->Keep(RigCells({"1", "t", "k", R"({"n":1,"card":{"pin":4711,"kind":"a"}})"}));
    EXPECT_EQ(kept.back().text, R"({"n":1,"card":{"kind":"a"}})") << config;
  }
}

TEST(ConversionsTest, AValueThatIsNoCloudEventHoldsAndIsNotSentAsNull) {
  const std::string cloud = "value.converter=CloudEventsConverter ";
  const PipelineRig routed(cloud + kRouted + "transforms=o", RigOutbox());
  EXPECT_EQ(Classify(routed.Process(Operation::kInsert, {}, {"1", "t", "k", "{}"}).status()),
            Fault::kTable);
  EXPECT_THAT(PipelineRig(cloud, CardsTable()).Message("{}"),
              testing::HasSubstr("metadata.source"));
}

TEST(ConversionsTest, APayloadThatIsNoObjectIsOneBadCloudEvent) {
  const std::string config =
      "value.converter=CloudEventsConverter transforms=h,o t.h.type=HeaderFrom$Value "
      "value.converter.metadata.source=header,id:generate,type:generate t.h.operation=copy "
      "t.h.fields=source,op t.h.headers=source,op ";
  const auto fault = [](const PipelineRig& rig, const char* payload) {
    return Classify(rig.Process(Operation::kInsert, {}, {"1", "t", "k", payload}).status());
  };
  const PipelineRig expanded(config + kRouted, RigOutbox("text"));
  for (const char* payload : {"7", "\"a\"", "true", "{"})
    EXPECT_EQ(fault(expanded, payload), Fault::kEvent) << payload;
  EXPECT_EQ(fault(expanded, R"({"a":1})"), Fault::kNone);
  EXPECT_EQ(fault(expanded, nullptr), Fault::kNone);
  EXPECT_EQ(fault(PipelineRig(config + "t.o.type=EventRouter", RigOutbox()), "{}"), Fault::kTable);
}

TEST(ConversionsTest, OnlyAStructIsTakenForTheOwnerOfAFlattenedName) {
  const std::string config =
      "transforms=u,f,m t.u.type=ExtractNewRecordState t.f.type=Flatten$Value t.f.delimiter=_ "
      "t.m.type=MaskField$Value t.m.fields=card_value";
  const PipelineRig beside(config,
                           RigTable("t", {RigColumn("id", "int4"), RigColumn("card", "text"),
                                          RigColumn("card_value", "text")}));
  const std::vector<Cell> row = RigCells({"1", "visa", "4711"});
  EXPECT_EQ(beside.plan->CheckKeep({.after = row}), absl::OkStatus());
  EXPECT_EQ(beside.plan->Keep(row).back().text, "visa");

  const PipelineRig within(config,
                           RigTable("t", {RigColumn("id", "int4"), RigColumn("card", "numeric")}));
  EXPECT_EQ(within.plan->Keep(RigCells({"1", "4711"})).back().text, "1");
}

}  // namespace
}  // namespace walpost

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Table PeopleTable() {
  return RigTable("people", {RigColumn("id", "int4"), RigColumn("name", "text", "'nobody'::text")});
}

// ExtractNewRecordState as `u`, then the transform `x` if `more` gives it a type.
PipelineRig Unwrapped(const std::string& more) {
  const bool has_second = more.find("t.x.type") != std::string::npos;
  return {absl::StrCat("key.converter=JsonConverter t.u.type=ExtractNewRecordState transforms=u",
                       has_second ? ",x " : " ", more),
          PeopleTable()};
}

std::string AnnAfter(const std::string& config) { return Unwrapped(config).Insert({"1", "Ann"}); }

// The transform `x` on an expanded outbox payload.
std::string PayloadAfter(const std::string& config, const char* payload) {
  return PipelineRig(
             "transforms=o,x t.o.type=EventRouter t.o.table.expand.json.payload=true "
             "t.o.route.topic.replacement=out " +
                 config,
             RigOutbox())
      .Insert({"1", "a", "k", payload});
}

TEST(UnwrapTest, HandlesDeletesAsConfigured) {
  constexpr char kNull[] = R"(db.public.people {"id":1} null {})";
  constexpr char kTombstone[] = R"(db.public.people {"id":1} <null> {})";
  const std::string rewritten =
      R"(db.public.people {"id":1} {"id":1,"name":"Ann","__deleted":"true"} {})";
  const std::pair<std::string, std::string> cases[] = {
      {"", kNull},
      {"t.u.delete.tombstone.handling.mode=drop", ""},
      {"t.u.delete.tombstone.handling.mode=delete-to-tombstone", kTombstone},
      {"t.u.delete.tombstone.handling.mode=rewrite", rewritten},
      {"t.u.delete.tombstone.handling.mode=rewrite-with-tombstone", rewritten + "\n" + kTombstone},
      {"t.u.delete.handling.mode=rewrite", rewritten},
      {"t.u.delete.handling.mode=none", kNull},
      {"t.u.drop.tombstones=false", kTombstone},
      {"t.u.drop.tombstones=false t.u.delete.tombstone.handling.mode=drop", ""},
  };
  for (const auto& [config, expected] : cases) {
    EXPECT_EQ(Unwrapped(config).Delete({"1", "Ann"}), expected) << config;
  }
}

TEST(UnwrapTest, AddsFieldsAndHeadersAndRoutes) {
  const PipelineRig rig = Unwrapped(
      "t.u.add.fields=op,source.ts_ms,table:t,id,nothing t.u.add.headers=op,lsn "
      "t.u.add.headers.prefix= "
      "t.u.route.by.field=name t.u.delete.tombstone.handling.mode=rewrite-with-tombstone");
  EXPECT_EQ(
      rig.Insert({"1", "Ann"}),
      R"(Ann {"id":1} {"id":1,"name":"Ann","__deleted":"false","__op":"c","__source_ts_ms":4,)"
      R"("__t":"people","__id":null} {op=c,lsn=100})");
  EXPECT_THAT(rig.Delete({"1", nullptr}),
              testing::EndsWith("\ndb.public.people {\"id\":1} <null> {op=d,lsn=100,op=d}"));
}

TEST(LogicalRouterTest, KeepsKeysApartAndRenamesSchemas) {
  const std::string config =
      "t.x.type=ByLogicalTableRouter t.x.topic.regex=db\\.public\\..* t.x.topic.replacement=all ";
  EXPECT_THAT(AnnAfter(config),
              StartsWith(R"(all {"id":1,"__dbz__physicalTableIdentifier":"db.public.people"})"));
  EXPECT_THAT(
      AnnAfter(
          config +
          "t.x.key.field.name=from t.x.key.field.regex=.*\\.(.*) t.x.key.field.replacement=$1"),
      StartsWith(R"(all {"id":1,"from":"people"})"));
  EXPECT_THAT(AnnAfter(config + "t.x.key.enforce.uniqueness=false"),
              StartsWith(R"(all {"id":1} )"));
  EXPECT_THAT(AnnAfter(config + "t.x.topic.regex=other"),
              StartsWith(R"(db.public.people {"id":1} )"));
  EXPECT_THAT(AnnAfter(config + "transforms=x value.converter.schemas.enable=true"),
              testing::AllOf(HasSubstr("\"all.Value\""), HasSubstr("\"all.Envelope\"")));
}

TEST(FieldTransformsTest, WorkOnRows) {
  const std::pair<std::string, std::string> cases[] = {
      {"ExtractField$Key t.x.field=id", R"(1 {"id":1,"name":"Ann"} {})"},
      {"ExtractField$Value t.x.field=name", R"({"id":1} "Ann" {})"},
      {"ValueToKey t.x.fields=name,id", R"({"name":"Ann","id":1} {"id":1,"name":"Ann"} {})"},
      {"ReplaceField$Value t.x.blacklist=id t.x.renames=name:n", R"({"id":1} {"n":"Ann"} {})"},
      {"ReplaceField$Value t.x.include=id", R"({"id":1} {"id":1} {})"},
      {"InsertField$Key t.x.static.field=s! t.x.static.value=v t.x.topic.field=t "
       "t.x.partition.field=p",
       R"({"id":1,"t":"db.public.people","p":null,"s":"v"} {"id":1,"name":"Ann"} {})"},
      {"MaskField$Value t.x.fields=id,name", R"({"id":1} {"id":0,"name":""} {})"},
      {"MaskField$Value t.x.fields=id,name t.x.replacement=9",
       R"({"id":1} {"id":9,"name":"9"} {})"},
      {"HeaderFrom$Value t.x.fields=name t.x.headers=h t.x.operation=move",
       R"({"id":1} {"id":1} {h=Ann})"},
      {"HeaderFrom$Key t.x.fields=id t.x.headers=h t.x.operation=copy",
       R"({"id":1} {"id":1,"name":"Ann"} {h=1})"},
  };
  for (const auto& [config, expected] : cases) {
    EXPECT_EQ(AnnAfter("t.x.type=" + config), "db.public.people " + expected) << config;
  }
}

TEST(FieldTransformsTest, WorkOnAnExpandedPayload) {
  constexpr char kPayload[] =
      R"({"p": 10.50, "o": {"a.b": "\u00e9", "n": null, "e": []}, "l": [1, "x"]})";
  const std::pair<std::string, std::string> cases[] = {
      {"ExtractField$Value t.x.field=l", R"(k [1,"x"] {id=1})"},
      {"ExtractField$Value t.x.field=o.`a.b` t.x.field.syntax.version=V2", R"(k "é" {id=1})"},
      {"ReplaceField$Value t.x.exclude=l",
       R"(k {"p":10.50,"o":{"a.b":"é","n":null,"e":[]}} {id=1})"},
      {"MaskField$Value t.x.fields=p,l",
       R"(k {"p":0.0,"o":{"a.b":"é","n":null,"e":[]},"l":[]} {id=1})"},
      {"HeaderFrom$Value t.x.fields=o,l t.x.headers=o,l t.x.operation=move",
       R"(k {"p":10.50} {id=1,o={"a.b":"é","n":null,"e":[]},l=[1,"x"]})"},
      {"InsertField$Value t.x.timestamp.field=at",
       R"(k {"p":10.50,"o":{"a.b":"é","n":null,"e":[]},"l":[1,"x"],"at":5} {id=1})"},
  };
  for (const auto& [config, expected] : cases) {
    EXPECT_EQ(PayloadAfter("t.x.type=" + config, kPayload), "out " + expected) << config;
  }
  EXPECT_THAT(
      PayloadAfter("t.x.type=ValueToKey t.x.fields=p,o key.converter=JsonConverter", kPayload),
      StartsWith(R"(out {"p":10.5,"o":{"a.b":"é"}} {"p":10.50,)"));
  EXPECT_THAT(PayloadAfter("t.x.type=ExtractField$Value t.x.field=a", "[1]"),
              HasSubstr("has no fields"));
}

TEST(FieldTransformsTest, NullBecomesTheDefaultOnlyInAKey) {
  const PipelineRig::Row row = {"1", nullptr};
  EXPECT_THAT(Unwrapped("t.x.type=ValueToKey t.x.fields=name").Insert(row),
              HasSubstr(R"({"name":"nobody"} {"id":1,"name":null})"));
  EXPECT_THAT(Unwrapped("t.x.type=ReplaceField$Value t.x.exclude=id").Insert(row),
              HasSubstr(R"({"name":null})"));
  EXPECT_THAT(
      Unwrapped("t.x.type=ReplaceField$Value t.x.replace.null.with.default=true").Insert(row),
      HasSubstr("nobody"));
}

TEST(FieldTransformsTest, FaultsNameTheTransformAndTheField) {
  EXPECT_EQ(AnnAfter("t.x.type=ExtractField$Value t.x.field=age"),
            "error: transform `x`: there is no field 'age', only: id, name");
  EXPECT_THAT(AnnAfter("t.x.type=ReplaceField$Value t.x.renames=id:name"),
              HasSubstr("already a field 'name'"));
  EXPECT_THAT(AnnAfter("t.x.type=MaskField$Value t.x.fields=id t.x.replacement=3000000000"),
              HasSubstr("'id'"));
  const PipelineRig rig = Unwrapped("t.x.type=ValueToKey t.x.fields=name");
  EXPECT_THAT(rig.Delete({"1", "Ann"}), HasSubstr("RecordIsTombstone"));
  EXPECT_TRUE(rig.pipeline->CheckTable(PeopleTable()).ok());
  EXPECT_FALSE(rig.pipeline->CheckTable(RigOutbox()).ok());
}

TEST(HeaderTransformsTest, LiteralsAreTypedAsConnectTypesThem) {
  const std::pair<std::string, std::string> cases[] = {
      {"1.0", "1"},       {"1.50", "1.5"},
      {"007", "7"},       {"1e3", "1000"},
      {".5", ".5"},       {"1.2.3", "1.2.3"},
      {"null", "<null>"}, {"1.5e50", "1.5E50"},
      {"TRUE", "TRUE"},   {"99999999999999999999", "99999999999999999999"}};
  for (const auto& [literal, sent] : cases) {
    EXPECT_EQ(PayloadAfter("t.x.type=InsertHeader t.x.header=h t.x.value.literal=" + literal, "{}"),
              "out k {} {id=1,h=" + sent + "}");
  }
}

TEST(HeaderTransformsTest, DropsEveryHeaderOfAName) {
  EXPECT_EQ(PayloadAfter("t.x.type=DropHeaders t.x.headers=id "
                         "t.o.table.fields.additional.placement=aggregateid:header,id:header",
                         "{}"),
            "out k {} {aggregateid=k}");
}

TEST(PredicateTest, SelectsRecords) {
  const auto filtered = [](const std::string& predicate) {
    return Unwrapped(
        "t.x.type=Filter t.x.predicate=p predicates=p t.u.add.headers=op predicates.p.type=" +
        predicate);
  };
  const PipelineRig::Row row = {"1", "Ann"};
  EXPECT_EQ(filtered("RecordIsTombstone").Delete(row), "");
  EXPECT_NE(filtered("RecordIsTombstone").Insert(row), "");
  EXPECT_EQ(filtered("RecordIsTombstone t.x.negate=true").Insert(row), "");
  EXPECT_EQ(filtered("HasHeaderKey predicates.p.name=__op").Insert(row), "");
  EXPECT_NE(filtered("HasHeaderKey predicates.p.name=op").Insert(row), "");
  EXPECT_EQ(filtered("TopicNameMatches predicates.p.pattern=.*people").Insert(row), "");
  EXPECT_NE(filtered("TopicNameMatches predicates.p.pattern=people").Insert(row), "");
}

TEST(PredicateTest, SeesTheTopicAsEarlierTransformsLeftIt) {
  const std::string guarded =
      "t.o.type=EventRouter t.o.predicate=p predicates=p predicates.p.type=TopicNameMatches "
      "predicates.p.pattern=.*outbox t.r.type=RegexRouter t.r.regex=.* t.r.replacement=moved ";
  const PipelineRig::Row row = {"1", "a", "k", "1"};
  const PipelineRig routed(guarded + "transforms=o", RigOutbox());
  EXPECT_THAT(routed.Insert(row), StartsWith("outbox.event.a "));
  EXPECT_TRUE(routed.pipeline->CheckTable(PeopleTable()).ok());
  EXPECT_FALSE(routed.pipeline->NeedsOnlyInserts());
  // The router no longer applies, so the whole change event must have been built.
  EXPECT_THAT(PipelineRig(guarded + "transforms=r,o", RigOutbox()).Insert(row),
              testing::AllOf(StartsWith("moved Struct{id=1} "), HasSubstr(R"("table":"outbox")")));
}

TEST(ChainTest, RefusesBadConfigsByName) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "transforms.x.type"},
      {"t.x.type=io.confluent.connect.transforms.Filter$Value",
       "io.confluent.connect.transforms.Filter"},
      {"t.x.type=MaskField", "$Key"},
      {"t.x.type=Filter transforms=x,x", "twice"},
      {"t.x.type=Filter t.x.predicate=p", "`predicates`"},
      {"t.x.type=Filter t.x.predicate=p predicates=p predicates.p.type=Other", "Other"},
      {"t.x.type=RegexRouter t.x.regex=.*", "transforms.x.replacement"},
      {"t.x.type=InsertField$Value t.x.static.field=s", "transforms.x.static.value"},
      {"t.x.type=HeaderFrom$Key t.x.fields=a,b t.x.headers=h", "transforms.x.headers"},
      {"t.x.type=ExtractNewRecordState t.x.drop.fields.header.name=h", "drop.fields.header.name"},
  };
  for (const auto& [config, named] : cases) {
    EXPECT_THAT(ConfigFault("transforms=x " + config), HasSubstr(named));
  }
}

}  // namespace
}  // namespace walpost

#include <gmock/gmock.h>

#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/base/fault.h"

namespace walpost {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

const std::string kRouted = "t.o.type=EventRouter transforms=o ";
const std::string kExpanded = kRouted + "t.o.table.expand.json.payload=true ";
const std::string kUnwrapped = "t.u.type=ExtractNewRecordState transforms=u ";

Table Accounts() {
  return RigTable("accounts",
                  {RigColumn("id", "int4"), RigColumn("email", "text"), RigColumn("pin", "int4")});
}

// The primary key is `id`, and the replica identity an index on `email`.
Table AccountsByEmail() {
  Table table = Accounts();
  table.replica_identity = 'i';
  table.columns[0].in_replica_identity = false;
  table.columns[1].in_replica_identity = true;
  return table;
}

Fault InsertFault(const std::string& config, const Table& table, const PipelineRig::Row& row) {
  return Classify(PipelineRig(config, table).Process(Operation::kInsert, {}, row).status());
}

absl::Status Checked(const std::string& config, const Table& table) {
  return PipelineRig(config, table).pipeline->CheckTable(table);
}

std::string Kept(const PipelineRig& rig, const PipelineRig::Row& row) {
  return absl::StrJoin(
      rig.plan->Keep(RigCells(row)), " ", [](std::string* out, const KeptCell& cell) {
        absl::StrAppend(out, cell.column, cell.is_bytes ? "~" : "=", cell.text.value_or("NULL"));
      });
}

TEST(FaultTest, WhatFailsEveryRowIsTheTables) {
  const PipelineRig::Row row = {"1", "a", "2"};
  const Table clash =
      RigTable("t", {RigColumn("id", "int4"), RigColumn("a-b", "text"), RigColumn("a_b", "int4")});
  EXPECT_EQ(InsertFault("field.name.adjustment.mode=avro", clash, row), Fault::kTable);
  for (const std::string& config :
       {kRouted,
        std::string("value.converter=org.apache.kafka.connect.converters.ByteArrayConverter"),
        kUnwrapped + "transforms=u,x t.x.type=ExtractField$Value t.x.field=gone",
        kUnwrapped + "transforms=u,m t.m.type=MaskField$Value t.m.fields=pin t.m.replacement=x",
        std::string("transforms=r t.r.type=RegexRouter t.r.regex=.* t.r.replacement=a/b"),
        std::string("message.key.columns=public.accounts:id,gone")}) {
    EXPECT_EQ(InsertFault(config, Accounts(), row), Fault::kTable) << config;
  }
}

TEST(FaultTest, WhatDependsOnTheDataIsTheEvents) {
  const std::string extracting =
      kExpanded + "transforms=o,x t.x.type=ExtractField$Value t.x.field=a";
  EXPECT_EQ(InsertFault(extracting, RigOutbox(), {"1", "t", "k", R"({"a":1})"}), Fault::kNone);
  for (const char* payload : {R"({"b":1})", "[1]", "7"})
    EXPECT_EQ(InsertFault(extracting, RigOutbox(), {"1", "t", "k", payload}), Fault::kEvent)
        << payload;
  EXPECT_EQ(InsertFault(kRouted, RigOutbox(), {"1", "a b", "k", "{}"}), Fault::kEvent);
  EXPECT_EQ(InsertFault(kRouted, RigOutbox(), {"1", nullptr, "k", "{}"}), Fault::kEvent);
  EXPECT_EQ(InsertFault("", RigTable("t", {RigColumn("n", "numeric")}), {"NaN"}), Fault::kEvent);
}

TEST(KeyTest, AKeyThatIsNotKnownHoldsOnlyPlansThatUseIt) {
  Table table = Accounts();
  table.key_fault = "the key has moved";
  EXPECT_EQ(PipelineRig("", table).Insert({"1", "a", "2"}), "error: the key has moved");
  EXPECT_EQ(Classify(Checked("", table)), Fault::kTable);
  EXPECT_EQ(InsertFault("message.key.columns=public.accounts:id", table, {"1", "a", "2"}),
            Fault::kNone);
  Table outbox = RigOutbox();
  outbox.key_fault = table.key_fault;
  EXPECT_EQ(InsertFault(kRouted, outbox, {"1", "t", "k", "{}"}), Fault::kNone);
}

TEST(KeyTest, ADeleteOutsideTheIdentityNeverGetsAnInventedKey) {
  const PipelineRig rig("", AccountsByEmail());
  const Output output = rig.ProcessKeyOnly(Operation::kDelete, {nullptr, "a", nullptr}, {});
  EXPECT_EQ(Classify(output.status()), Fault::kTable);
  EXPECT_THAT(Show(output), HasSubstr("`message.key.columns`"));
  EXPECT_EQ(Checked("", AccountsByEmail()), output.status());

  const std::string cure = "message.key.columns=public.accounts:email";
  EXPECT_TRUE(Checked(cure, AccountsByEmail()).ok());
  EXPECT_THAT(Show(PipelineRig(cure, AccountsByEmail())
                       .ProcessKeyOnly(Operation::kDelete, {nullptr, "a", nullptr}, {})),
              StartsWith("db.public.accounts Struct{email=a} "));
}

TEST(KeyTest, AnUpdateOfTheIdentityGoesOutOnceUnderItsTrueKey) {
  const PipelineRig rig("", AccountsByEmail());
  const Output output =
      rig.ProcessKeyOnly(Operation::kUpdate, {nullptr, "a", nullptr}, {"7", "b", "1"});
  ASSERT_EQ(output.value().size(), 1);
  EXPECT_EQ(output->front().key, "Struct{id=7}");
  EXPECT_THAT(Show(output), HasSubstr(R"("op":"u")"));
}

TEST(KeyTest, DeletesThatAreNotSentNeedNoKey) {
  Settings skipping = RigSettings("");
  skipping.skipped.deletes = true;
  EXPECT_TRUE(PipelineRig(skipping, Accounts()).pipeline->CheckTable(AccountsByEmail()).ok());
  EXPECT_TRUE(
      Checked(kUnwrapped + "t.u.delete.tombstone.handling.mode=drop", AccountsByEmail()).ok());
  Table outbox = RigOutbox();
  std::swap(outbox.columns[0].in_replica_identity, outbox.columns[2].in_replica_identity);
  EXPECT_TRUE(Checked(kRouted, outbox).ok());
}

TEST(KeyTest, ValueToKeyInventsNoKeyEither) {
  const std::string config =
      kUnwrapped +
      "t.u.delete.tombstone.handling.mode=rewrite transforms=u,k t.k.type=ValueToKey t.k.fields=";
  EXPECT_TRUE(Checked(config + "id", Accounts()).ok());
  EXPECT_THAT(Show(PipelineRig(config + "email", Accounts())
                       .ProcessKeyOnly(Operation::kDelete, {"7", nullptr, nullptr}, {})),
              HasSubstr("'email', which PostgreSQL does not send"));
}

TEST(KeyTest, ThePlaceholderOfALargeValueIsNoKey) {
  const PipelineRig rig("message.key.columns=public.accounts:email", Accounts());
  const std::vector<Cell> row = {Cell::Text("1"), Cell::Unchanged(), Cell::Text("2")};
  EXPECT_EQ(
      Classify(rig.plan->Process({.operation = Operation::kUpdate, .after = row}, {}).status()),
      Fault::kTable);
}

TEST(OutboxTest, ThePlanNamesTheRoutersColumns) {
  const Table table = RigOutbox("jsonb", {RigColumn("type", "text"), RigColumn("k", "text")});
  const PipelineRig rig(kRouted + "t.o.table.field.event.key=k", table);
  EXPECT_TRUE(rig.plan->is_outbox);
  const RouterColumns& router = rig.plan->router;
  EXPECT_EQ(absl::StrJoin({router.id, router.key, router.route, router.payload, router.type}, " "),
            "id k aggregatetype payload type");
  EXPECT_FALSE(PipelineRig(kRouted, Accounts()).plan->is_outbox);
  EXPECT_FALSE(PipelineRig("", table).plan->is_outbox);
  EXPECT_FALSE(PipelineRig(kRouted +
                               "t.o.predicate=p predicates=p predicates.p.type=TopicNameMatches "
                               "predicates.p.pattern=other",
                           table)
                   .plan->is_outbox);
}

TEST(HidingTest, KnowsEachWayToHideAColumn) {
  for (const std::string& config :
       std::vector<std::string>{"column.exclude.list=public.accounts.email",
                                "column.include.list=public.accounts.id,.*other.*",
                                "column.mask.with.3.chars=public.accounts.email",
                                "column.mask.hash.v2.SHA-256.with.salt.s=public.accounts.email",
                                "column.truncate.to.3.chars=public.accounts.email"}) {
    const PipelineRig rig(config, Accounts());
    EXPECT_TRUE(rig.pipeline->Hides("public.accounts", "email")) << config;
    EXPECT_FALSE(rig.pipeline->Hides("public.accounts", "id")) << config;
    EXPECT_FALSE(rig.pipeline->Hides("public.other", "email")) << config;
  }
  const PipelineRig renamed(kUnwrapped +
                                "transforms=u,r,m t.r.type=ReplaceField$Value t.r.renames=email:e "
                                "t.m.type=MaskField$Value t.m.fields=e",
                            Accounts());
  EXPECT_TRUE(renamed.pipeline->Hides("public.accounts", "email"));
  EXPECT_EQ(Kept(renamed, {"1", "a", "2"}), "id=1 pin=2");
}

TEST(HidingTest, AMaskThatCannotHoldRefusesTheTable) {
  const std::string mask = "column.mask.with.3.chars=public.";
  for (const std::string& config :
       {mask + "accounts.pin", mask + "accounts.email message.key.columns=public.accounts:email"}) {
    EXPECT_EQ(InsertFault(config, Accounts(), {"1", "a", "2"}), Fault::kTable) << config;
    EXPECT_THAT(std::string(Checked(config, Accounts()).message()), HasSubstr("in the clear"));
  }
  EXPECT_TRUE(Checked(mask + "accounts.pin column.exclude.list=.*pin", Accounts()).ok());
  EXPECT_FALSE(Checked(kRouted + mask + "outbox.payload", RigOutbox()).ok());
  EXPECT_TRUE(
      Checked(kRouted + mask + "outbox.n", RigOutbox("jsonb", {RigColumn("n", "int4")})).ok());
}

TEST(HidingTest, ADeadLetterLacksTheHiddenMembersOfAPayload) {
  const PipelineRig::Row row = {"1", "t", "k", R"({"ssn": 1, "a": {"ssn": 2, "b": 1.50}})"};
  const std::string mask = "t.m.type=MaskField$Value t.m.fields=ssn ";
  const std::pair<std::string, const char*> cases[] = {
      {"transforms=o,m " + mask, R"({"a":{"ssn": 2, "b": 1.50}})"},
      {"transforms=o,r t.r.type=ReplaceField$Value t.r.include=ssn", R"({"ssn":1})"},
      {"transforms=o,x,m t.x.type=ExtractField$Value t.x.field=a " + mask,
       R"({"ssn":1,"a":{"b":1.50}})"}};
  for (const auto& [config, payload] : cases) {
    EXPECT_EQ(Kept(PipelineRig(kExpanded + config, RigOutbox()), row),
              absl::StrCat("id=1 aggregatetype=t aggregateid=k payload=", payload));
  }
}

TEST(HidingTest, APayloadThatCannotBeTakenApartHasNoLetter) {
  const PipelineRig rig(kExpanded + "transforms=o,m t.m.type=MaskField$Value t.m.fields=ssn",
                        RigOutbox("text"));
  const auto check = [&](const char* payload) {
    return Classify(rig.plan->CheckKeep({.after = RigCells({"1", "t", "k", payload})}));
  };
  EXPECT_EQ(check(R"({"ssn":1})"), Fault::kNone);
  EXPECT_EQ(check(nullptr), Fault::kNone);
  for (const char* payload : {R"([{"ssn":1}])", R"({"ssn":1)"}) {
    EXPECT_EQ(check(payload), Fault::kTable);
    EXPECT_THAT(Kept(rig, {"1", "t", "k", payload}), Not(HasSubstr("ssn")));
  }
}

TEST(HidingTest, TheSameHoldsForAMessage) {
  const PipelineRig rig(kExpanded +
                            "transforms=d,o,m t.d.type=DecodeLogicalDecodingMessageContent "
                            "t.m.type=MaskField$Value t.m.fields=ssn",
                        RigOutbox());
  EXPECT_EQ(rig.pipeline->Keep({true, "p", R"({"id":1,"payload":{"ssn":1,"a":2}})"}).value(),
            R"({"id":1,"payload":{"a":2}})");
  EXPECT_EQ(Classify(rig.pipeline->Keep({true, "p", "ssn=1"}).status()), Fault::kTable);
  EXPECT_EQ(PipelineRig("", Accounts()).pipeline->Keep({true, "p", "ssn=1"}).value(), "ssn=1");
}

TEST(CellEncodingTest, CellsAreConvertedAndABadOneKeepsItsBytes) {
  Table table = RigOutbox("text", {RigColumn("unread", "text")});
  table.encoding = "WIN1252";
  const PipelineRig rig(kRouted, table);
  EXPECT_EQ(rig.Insert({"1", "t", "\xe9", "\x80", "\x81"}), "outbox.event.t é \"€\" {id=1}");
  const PipelineRig::Row bad = {"1", "t", "\xe9", "a\x81", nullptr};
  EXPECT_EQ(InsertFault(kRouted, table, bad), Fault::kEvent);
  EXPECT_EQ(Kept(rig, bad), "id=1 aggregatetype=t aggregateid=é payload~a\x81 unread=NULL");
}

std::string Unwrapped(const std::string& config, const Table& table, const char* cell) {
  const PipelineRig rig(kUnwrapped + config, table);
  return std::string(
      rig.Process(Operation::kInsert, {}, {"1", cell}).value()[0].value.value_or(""));
}

TEST(ValueTest, MoneyHasThePointOfTheDatabasesLocale) {
  Table table = RigTable("t", {RigColumn("id", "int4"), RigColumn("v", "money")});
  const std::tuple<int, const char*, const char*> cases[] = {{0, "$12.34", "1234"},
                                                             {0, "$0.00", "0"},
                                                             {2, "-$1,000.05", "-1000.05"},
                                                             {2, "$0.05", "0.05"},
                                                             {3, "-$0.05", "-0.005"}};
  for (const auto& [digits, cell, text] : cases) {
    table.money_digits = digits;
    EXPECT_EQ(Unwrapped("decimal.handling.mode=string", table, cell),
              absl::StrCat(R"({"id":1,"v":")", text, "\"}"));
  }
}

TEST(ValueTest, AnIntervalMayBeInfinite) {
  const Table table = RigTable("t", {RigColumn("id", "int4"), RigColumn("v", "interval")});
  EXPECT_EQ(Unwrapped("", table, "infinity"), R"({"id":1,"v":9223372036854775807})");
  EXPECT_EQ(Unwrapped("", table, "-infinity"), R"({"id":1,"v":-9223372036854775808})");
  EXPECT_EQ(Unwrapped("interval.handling.mode=string", table, "-infinity"),
            R"({"id":1,"v":"-infinity"})");
  EXPECT_THAT(Unwrapped("time.precision.mode=structured", table, "infinity"),
              HasSubstr(R"("years":2147483647)"));
}

}  // namespace
}  // namespace walpost

#include "tests/unit/catalog/catalog_rig.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class AuditTest : public CatalogRig {
 protected:
  AuditTest() {
    schema_.CreatePublication(/*all_tables=*/false);
    schema_.AddToPublication(table_);
    Look();
  }

  std::optional<Gap::Kind> GapKind() {
    const std::optional<Gap> gap = Look().gap;
    return gap ? std::optional(gap->kind) : std::nullopt;
  }
  Gap TheGap() { return Look().gap.value_or(Gap{}); }

  uint32_t table_ = schema_.Create("t");
};

TEST_F(AuditTest, ATableMustStayInThePublication) {
  schema_.Create("outbox");
  EXPECT_EQ(GapKind(), std::nullopt);
  schema_.RemoveFromPublication(table_);
  EXPECT_EQ(GapKind(), Gap::Kind::kLeftPublication);
  schema_.AddToPublication(table_);
  EXPECT_THAT(TheGap().cause, HasSubstr("was added again"));
  EXPECT_THAT(TheGap().tables.names, ElementsAre("public.t"));
  schema_.Drop(table_);
  EXPECT_EQ(GapKind(), std::nullopt) << "a table that is gone has no events";
}

TEST_F(AuditTest, ThePublicationMustStayWhatItWas) {
  schema_.SetOperations("cd");
  EXPECT_THAT(TheGap().cause, HasSubstr("no longer publishes updates"));
  schema_.SetOperations("cud");
  EXPECT_THAT(TheGap().cause, HasSubstr("was altered"));
  schema_.CreatePublication(/*all_tables=*/true);
  EXPECT_EQ(GapKind(), Gap::Kind::kSlotUnreadable);
  settings_.database.publication_name = "other";
  EXPECT_EQ(GapKind(), Gap::Kind::kOtherPublication);
}

TEST_F(AuditTest, ANewOwnerIsNoGapAndHidesNone) {
  ++schema_.AlterPublication().owner;
  schema_.SetOperations("cudt");
  EXPECT_EQ(GapKind(), std::nullopt);
  schema_.SetOperations("u");
  schema_.SetOperations("cudt");
  ++schema_.AlterPublication().owner;
  EXPECT_EQ(GapKind(), Gap::Kind::kLeftPublication);
}

TEST_F(AuditTest, ANewTableIsOwedASnapshotUntilThatIsNoted) {
  const uint32_t outbox = schema_.Create("outbox");
  EXPECT_EQ(Look().addable, "public.outbox");
  schema_.AddToPublication(outbox);
  EXPECT_THAT(Look().late.oids, ElementsAre(outbox));
  EXPECT_THAT(Look().late.oids, ElementsAre(outbox));
  catalog_.Accept(Learn(), "cud");
  EXPECT_TRUE(Look().late.empty());
}

TEST_F(AuditTest, ANewTableThatLeftAndCameBackBeforeTheFirstLookIsAGap) {
  const uint32_t outbox = schema_.Create("outbox");
  schema_.AddToPublication(outbox);
  const ChangePlace before = Write(outbox).place;
  schema_.RemoveFromPublication(outbox);
  const uint32_t open_meanwhile = schema_.NextXid();
  schema_.AddToPublication(outbox);
  const ChangePlace after = Write(outbox).place;
  const TableSet late = Look().late;
  const auto is_gap = [&](ChangePlace first) {
    return AuditLateTables(catalog_, Learn(), late.oids, outbox, first, {}).has_value();
  };
  EXPECT_TRUE(is_gap(before));
  EXPECT_FALSE(is_gap(after));
  EXPECT_FALSE(is_gap({Write(outbox).place.ref, open_meanwhile}));
}

TEST_F(AuditTest, ATableThatJoinsTheConfigIsOwedNothingButOneThatWasAlreadyInItIs) {
  schema_.AddToPublication(schema_.Create("old"));
  schema_.AddToPublication(schema_.Create("outbox"));
  Include("public.t,public.outbox,public.old");
  EXPECT_THAT(Look().late.names, ElementsAre("public.outbox"));
}

TEST_F(AuditTest, AReplacementMustBePublishedBeforeItTakesTheName) {
  const uint32_t early = schema_.Create("t_new");
  schema_.AddToPublication(early);
  schema_.Rename(table_, "t_old");
  schema_.Rename(early, "t");
  const Audit audit = Look();
  EXPECT_FALSE(audit.gap);
  EXPECT_TRUE(audit.late.empty());
  schema_.RemoveFromPublication(table_);
  EXPECT_EQ(GapKind(), std::nullopt) << "it has been replaced";
  schema_.Drop(early);
  EXPECT_EQ(GapKind(), std::nullopt);

  catalog_.ForgetBefore(Now());
  schema_.AddToPublication(schema_.Create("t"));
  EXPECT_THAT(TheGap().cause, HasSubstr("public.t was replaced"));
}

TEST_F(AuditTest, AReplacementThatOnlyTheStreamShowsIsJudgedToo) {
  const uint32_t replacement = schema_.Create("t_new");
  schema_.Rename(table_, "t_old");
  schema_.Rename(replacement, "t");
  schema_.AddToPublication(replacement);
  const Written change = Write(replacement);
  schema_.Rename(replacement, "t_next");
  catalog_.NoteCaptured(replacement, {"public", "t"}, change.place.ref, /*outbox=*/false);
  EXPECT_THAT(TheGap().tables.oids, ElementsAre(replacement));
}

TEST_F(AuditTest, ANewTableThatWasMovedIntoAPublishedSchemaIsOwedASnapshot) {
  const Listing schema_listing = {9, {schema_.NextXid()}};
  simulation::Schema::Entry& outbox = schema_.Alter(schema_.Create("outbox"));
  outbox.listed.schema_listing = schema_listing;
  EXPECT_TRUE(AuditPublication(catalog_, Learn(), {}).late.empty());
  schema_.Alter(outbox.facts.oid).facts.traces.changed_schema = true;
  EXPECT_THAT(Look().late.names, ElementsAre("public.outbox"));
}

TEST_F(AuditTest, ARenamedTableCountsUntilAPersonLeavesItOut) {
  schema_.Rename(table_, "t2");
  schema_.RemoveFromPublication(table_);
  EXPECT_EQ(GapKind(), Gap::Kind::kLeftPublication);
  catalog_.NoteAnswer(table_, {}, {"name public.t2", 0});
  EXPECT_EQ(GapKind(), std::nullopt);
}

TEST_F(AuditTest, ATableThatWasUnloggedInBetweenIsAGap) {
  TableTraces& traces = schema_.Alter(table_).facts.traces;
  ++traces.toast;
  EXPECT_EQ(GapKind(), std::nullopt) << "another rewrite";
  ++schema_.Alter(table_).facts.traces.toast;
  traces.was_unlogged = true;
  EXPECT_THAT(TheGap().cause, HasSubstr("was unlogged"));
}

TEST_F(AuditTest, APositionOfVersion1IsHeldToWhatItKnew) {
  const uint32_t listing = schema_.tables[table_].listed.listing.oid;
  const auto upgrade = [&](uint32_t membership) {
    topic_.clear();
    catalog_ = Catalog::FromVersion1(
        settings_, {"pub", schema_.publication.oid, "cu", "", {{"public.t", membership}}}, Learn());
  };
  upgrade(listing + 1);
  EXPECT_EQ(GapKind(), Gap::Kind::kLeftPublication);
  schema_.Rename(table_, "t2");
  upgrade(listing);
  EXPECT_EQ(GapKind(), std::nullopt);
  EXPECT_EQ(FateOf(Write(table_)), "ask");
}

}  // namespace
}  // namespace walpost

#include "walpost/postgres/publication_plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace walpost {
namespace {

using testing::HasSubstr;

CatalogTable Keyed(uint32_t oid, const std::string& name) {
  return {.oid = oid,
          .schema = "public",
          .name = name,
          .has_identity = true,
          .owned = true,
          .readable = true};
}

class PublicationPlanTest : public testing::Test {
 protected:
  void Include(const std::string& list) {
    settings_.capture.tables =
        ReadNameFilter(Options(Properties{{"table.include.list", list}}), "table").value();
  }

  // The SQL, or else the error.
  std::string Plan(bool only_inserts_needed = true) {
    settings_.database.publication_name = "pub";
    const absl::StatusOr<PublicationPlan> plan = PlanPublication(
        settings_, Inventory(settings_, {publication_, tables_}), only_inserts_needed);
    return plan.ok() ? plan->sql : "error: " + std::string(plan.status().message());
  }

  Settings settings_;
  PublicationRow publication_;
  std::vector<CatalogTable> tables_ = {
      Keyed(1, "outbox"), {.oid = 2, .schema = "public", .name = "noise", .owned = true}};
};

TEST_F(PublicationPlanTest, PublishesOnlyTheCapturedTables) {
  Include("public.outbox");
  EXPECT_EQ(
      Plan(),
      R"(CREATE PUBLICATION "pub" FOR TABLE ONLY "public"."outbox" WITH (publish = 'insert, update, delete, truncate');)");
}

TEST_F(PublicationPlanTest, NeverPublishesUpdatesOfATableWithoutIdentity) {
  settings_.database.publication_mode = PublicationMode::kFiltered;
  EXPECT_THAT(Plan(), HasSubstr("(publish = 'insert')"));
  EXPECT_THAT(Plan(/*only_inserts_needed=*/false),
              HasSubstr(R"(run: ALTER TABLE "public"."noise" REPLICA IDENTITY FULL;)"));
  tables_.pop_back();
  settings_.database.publication_mode = PublicationMode::kAllTables;
  EXPECT_THAT(Plan(), HasSubstr("FOR ALL TABLES WITH (publish = 'insert')"))
      << "a later table may have no key";
}

TEST_F(PublicationPlanTest, OutboxesThatAPatternCapturesNeedTheInsertsOfAllTables) {
  Include(R"(.*\.outbox)");
  EXPECT_EQ(Plan(), R"(CREATE PUBLICATION "pub" FOR ALL TABLES WITH (publish = 'insert');)");
  EXPECT_THAT(Plan(/*only_inserts_needed=*/false), HasSubstr("FOR TABLE"));
  Include(R"(public\.outbox)");
  EXPECT_THAT(Plan(), HasSubstr("FOR TABLE"));
}

TEST_F(PublicationPlanTest, NamesStayText) {
  settings_.database.publication_mode = PublicationMode::kFiltered;
  tables_ = {Keyed(1, R"(x"; DROP TABLE y; --)")};
  EXPECT_THAT(Plan(), HasSubstr(R"(ONLY "public"."x""; DROP TABLE y; --" WITH)"));
}

TEST_F(PublicationPlanTest, ACapturedParentCapturesItsPartitions) {
  Include("public.outbox");
  tables_ = {Keyed(1, "outbox"), Keyed(2, "outbox_2026")};
  tables_[0].partitioned = true;
  tables_[1].parent = 1;
  EXPECT_THAT(
      Plan(),
      HasSubstr(
          R"(FOR TABLE "public"."outbox" WITH (publish = 'insert, update, delete, truncate', publish_via_partition_root = true))"));
  const Inventory inventory(settings_, {publication_, tables_});
  EXPECT_EQ(inventory.ReportedAs(tables_[1]), inventory.Find(1));
}

TEST_F(PublicationPlanTest, ExtendsOnlyAPublicationThatItMay) {
  Include("public.outbox");
  publication_ = {.oid = 5, .owned = true, .operations = "cud"};
  EXPECT_THAT(Plan(), testing::AllOf(HasSubstr("error: the publication leaves out"),
                                     HasSubstr("ADD TABLE")));
  publication_.made_by_walpost = true;
  EXPECT_EQ(Plan(), R"(ALTER PUBLICATION "pub" ADD TABLE ONLY "public"."outbox";)");
  tables_[0].listing = {9};
  EXPECT_EQ(Plan(), "");
}

TEST_F(PublicationPlanTest, RefusesWhatWouldYieldNoEvents) {
  Include("public.outbox");
  publication_ = {.oid = 5, .all_tables = true, .operations = "ud"};
  EXPECT_THAT(Plan(), HasSubstr("SET (publish = 'insert, update, delete');"));
  tables_[0].logged = false;
  EXPECT_THAT(Plan(), HasSubstr("SET LOGGED"));
}

}  // namespace
}  // namespace walpost

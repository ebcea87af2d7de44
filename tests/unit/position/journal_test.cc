#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "walpost/position/position.h"

namespace walpost {
namespace {

// Format version 1. Users have these stored: every later release must still read them.
constexpr char kPositionV1[] =
    R"({"version":1,"generation":3,"retired":false,"system_id":"7725438404432251535","database":"shop","slot":"outbox",)"
    R"("timeline":2,"timeline_start":"0/3000000","lsn":"1/A0","last_transaction":{"commit_lsn":"1/B0","xid":4294967295,)"
    R"("commit_time_us":1798718820587400},"changes_done":12,"snapshot_pending":true,"snapshot_tables":["public.new"],)"
    R"("publication":{"name":"pub","oid":16393,"operations":"c","filter":";;public.outbox,;;",)"
    R"("tables":[{"name":"public.outbox","membership":16394}]}})";
constexpr char kHeldV1[] =
    R"({"version":1,"commit_lsn":"1/B0","number":13,"id":"e-1","cause":"too large"})";
constexpr char kGapV1[] =
    R"({"version":1,"generation":3,"unreadable":true,"cause":"no publication"})";

Position SamplePosition() {
  return {.generation = 3,
          .system_id = "7725438404432251535",
          .database = "shop",
          .slot = "outbox",
          .timeline = 2,
          .timeline_start = {0x3000000},
          .cursor = {{0x1000000A0}, {{0x1000000B0}, 4294967295, 1798718820587400}, 12},
          .snapshot_due = true,
          .snapshot_tables = {"public.new"},
          .publication = {"pub", 16393, "c", ";;public.outbox,;;", {{"public.outbox", 16394}}}};
}

absl::Status AddTo(Journal& journal, const JournalEntry& entry) {
  return journal.Add(entry.key, entry.value);
}

// Version 2 has all the members of version 1.
std::string AsVersion2(absl::string_view text) {
  return absl::StrReplaceAll(text, {{R"("version":1)", R"("version":2)"}});
}

TEST(JournalTest, ReadsVersionOneAndWritesItBackWhole) {
  const HeldEvent held = {EventRef::InStream({0x1000000B0}, 13), "e-1", "too large"};
  EXPECT_THAT(PositionEntry(SamplePosition()),
              testing::FieldsAre("position", AsVersion2(kPositionV1)));
  EXPECT_THAT(HeldEntry(held), testing::FieldsAre("held", AsVersion2(kHeldV1)));
  EXPECT_THAT(ConsentEntry(held), testing::FieldsAre("skip 1/B0#13", AsVersion2(kHeldV1)));
  EXPECT_THAT(GapEntry({3, true, "no publication"}), testing::FieldsAre("gap", AsVersion2(kGapV1)));

  Journal journal;
  for (const JournalEntry& entry : {JournalEntry{"position", kPositionV1},
                                    {"held", kHeldV1},
                                    {"skip 1/B0#13", kHeldV1},
                                    {"gap", kGapV1}}) {
    ASSERT_EQ(AddTo(journal, entry), absl::OkStatus());
  }
  EXPECT_EQ(journal.position, SamplePosition());
  EXPECT_THAT(journal.held, testing::Optional(testing::FieldsAre(held.event, "e-1", "too large", "",
                                                                 testing::IsEmpty(), "")));
  EXPECT_THAT(journal.gap,
              testing::Optional(testing::FieldsAre(3U, true, "no publication", false,
                                                   testing::Property(&TableSet::empty, true))));
  EXPECT_TRUE(journal.HasConsent(held));
  EXPECT_FALSE(journal.HasConsent({held.event, "e-2"}));
}

TEST(JournalTest, WritesAndReadsTheOptionalMembersOfVersionOne) {
  const std::string value = absl::StrReplaceAll(
      kPositionV1, {{R"("publication":)",
                     R"("polled":true,"unsent_until_us":1798718820587400,"publication":)"}});
  Position position = SamplePosition();
  position.polled = true;
  position.unsent_until_us = 1798718820587400;
  EXPECT_EQ(PositionEntry(position).value, AsVersion2(value));
  Journal journal;
  ASSERT_EQ(journal.Add("position", value), absl::OkStatus());
  EXPECT_EQ(journal.position, position);
}

TEST(JournalTest, ALatePositionFromADeposedRelayDoesNotWin) {
  Position older = SamplePosition();
  older.cursor.changes_done = 11;
  Journal journal;
  ASSERT_TRUE(AddTo(journal, PositionEntry(SamplePosition())).ok());
  ASSERT_TRUE(AddTo(journal, PositionEntry(older)).ok());
  EXPECT_EQ(journal.position, SamplePosition());

  ++older.generation;
  ASSERT_TRUE(AddTo(journal, PositionEntry(older)).ok());
  EXPECT_EQ(journal.position, older) << "a recovery may move the position back";
}

TEST(JournalTest, WhatCannotBeReadIsAnErrorAndNotAnEmptyJournal) {
  Journal journal;
  for (const std::string& value :
       {std::string(), std::string("[1]"), std::string(100'000, '['),
        std::string(R"({"version":1})"), absl::StrReplaceAll(kPositionV1, {{"1/A0", "A0"}}),
        absl::StrReplaceAll(kPositionV1, {{":12,", ":-1,"}})}) {
    EXPECT_TRUE(absl::IsDataLoss(journal.Add("position", value)));
  }
  EXPECT_TRUE(absl::IsDataLoss(journal.Add("order-17", kPositionV1)));
  EXPECT_THAT(std::string(journal.Add("position", R"({"version":3})").message()),
              testing::HasSubstr("upgrade walpost"));
  EXPECT_EQ(journal.position, std::nullopt);
}

TEST(JournalTest, WritesAndReadsWhatVersionTwoAdds) {
  Position position = SamplePosition();
  position.publication = {};
  position.snapshot_oids = {16400};
  position.snapshots = {
      .jobs = {{.kind = SnapshotJob::Kind::kBackfill,
                .id = "b",
                .tables = {9},
                .started = {{.oid = 8, .scan = {"1:23,@", {"\\303"}, {"z"}}, .rows = 5}},
                .choices = {{0, "a < 1"}},
                .paused = true}},
      .last_request = 4};
  position.catalog_digest = ~uint64_t{0};
  EXPECT_THAT(
      PositionEntry(position).value,
      testing::EndsWith(
          R"("snapshot_tables":["public.new"],"snapshot_oids":[16400],)"
          R"("snapshots":{"jobs":[{"kind":6,"id":"b","tables":[9],)"
          R"("started":[{"oid":8,"order":"1:23,@","after":["\\303"],"last":["z"],"rows":5}],)"
          R"("choices":[{"oid":0,"sql":"a < 1"}],"paused":true}],"last_request":4,)"
          R"("signal_offset":-1},"catalog":18446744073709551615})"));
  HeldEvent question = {EventRef::InStream({1}, 1), "0/1#1", "renamed", "public.t2", {"public.t"}};
  question.send_as = "public.t";
  Journal journal;
  for (const JournalEntry& entry :
       {PositionEntry(position), ConsentEntry(question), {"table 9", "{}"}})
    ASSERT_EQ(AddTo(journal, entry), absl::OkStatus());
  EXPECT_EQ(journal.position, position);
  ASSERT_TRUE(journal.HasConsent(question));
  EXPECT_EQ(journal.FindConsent(question)->send_as, "public.t");
  question.cause = "another question";
  EXPECT_FALSE(journal.HasConsent(question));
}

}  // namespace
}  // namespace walpost

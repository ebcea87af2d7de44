#include "walpost/ops/shadow_matcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/ops/shadow_diff.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kShadowNowUs = 1'800'000'000'000'000;
constexpr Lsn kShadowStart = {1000};

// In its value, NOW stands for the clock.
struct ShadowSample {
  std::string key = "k";
  std::string value = "{}";
  std::vector<std::pair<std::string, std::string>> headers = {};
  int32_t partition = 0;
};

ShadowSample OutboxSample(int n) {
  return {.value = absl::StrCat(R"({"n":)", n, "}"),
          .headers = {{"id", absl::StrCat("e", n)}, {"type", "Made"}}};
}

ShadowSample RowSample(int n) { return {.value = absl::StrCat(R"({"n":)", n, R"(,"at":NOW})")}; }

class ShadowMatcherTest : public testing::Test {
 protected:
  explicit ShadowMatcherTest(size_t budget_bytes = 1 << 20)
      : matcher_({kShadowStart, absl::Minutes(1), budget_bytes}, tally_) {
    matcher_.Watch("t", 2);
  }

  RecordTexts Texts(const ShadowSample& sample, int64_t now_ms) {
    const std::string value = absl::StrReplaceAll(sample.value, {{"NOW", absl::StrCat(now_ms)}});
    headers_.clear();
    for (const auto& [name, text] : sample.headers) headers_.push_back({name, text});
    return ShadowTextsOf({.topic = "t", .key = sample.key, .value = value, .headers = headers_},
                         reader_)
        .value_or(RecordTexts());
  }

  OwnRecord OwnOf(const ShadowSample& sample) {
    OwnRecord own;
    own.topic = "t";
    own.spread = 2 + sample.partition;
    own.origin = origin_;
    own.commit_lsn = {++wal_end_.value - 1};
    own.built =
        BuiltTexts::Of(Texts(sample, kShadowNowUs / 1000), Texts(sample, 1'911'111'111'111));
    own.prints = PrintsOf("t", own.built.texts, kShadowNowUs);
    return own;
  }

  void Own(const ShadowSample& sample) { matcher_.Add(OwnOf(sample)); }

  void Live(const ShadowSample& sample) {
    RecordTexts texts = Texts(sample, kShadowNowUs / 1000 + ++offset_);
    matcher_.Add(LiveRecord::Of({.topic = "t", .partition = sample.partition, .headers = headers_},
                                offset_, std::move(texts), "db", kShadowNowUs));
  }

  // Some seconds in which both sides are read to their ends.
  void Pass(int seconds = 4) {
    for (int i = 0; i < seconds; ++i) {
      const ShadowMatcher::Moment moment =
          matcher_.Look(now_ += absl::Seconds(1), wal_end_, confirmed_, live_pid_);
      matcher_.WalIsRead(wal_end_);
      matcher_.TopicsAreRead(moment);
    }
  }

  void Confirm() {
    confirmed_ = wal_end_;
    Pass();
  }

  std::vector<std::string> Findings() {
    std::vector<std::string> lines;
    for (const ShadowFinding& found : report().findings) {
      lines.push_back(absl::StrCat(found.count, " ", found.Describe(),
                                   found.row.empty() ? "" : "; ", found.row,
                                   found.cure.empty() ? "" : "; ", found.cure));
    }
    return lines;
  }

  std::vector<std::string> Finish(bool was_cut_short = false) {
    matcher_.EndWal();
    matcher_.Finish(now_, was_cut_short);
    return Findings();
  }

  const ShadowReport& report() { return tally_.report(); }

  std::shared_ptr<ShadowOrigin> origin_ = std::make_shared<ShadowOrigin>(ShadowOrigin{"public.t"});
  RecordReader reader_;
  std::vector<EncodedHeader> headers_;
  ShadowTally tally_{/*with_values=*/false};
  ShadowMatcher matcher_;
  absl::Time now_;
  Lsn wal_end_ = kShadowStart;
  Lsn confirmed_;
  int live_pid_ = 1;
  int64_t offset_ = 0;
};

TEST_F(ShadowMatcherTest, EitherSideMayComeFirstAndClocksMayDiffer) {
  Own(RowSample(1));
  Live(RowSample(1));
  Live(RowSample(2));
  Own(RowSample(2));
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_EQ(report().identical, 2);
  EXPECT_TRUE(report().ok());
}

TEST_F(ShadowMatcherTest, NothingComparedIsNoPass) {
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_FALSE(report().ok());
}

TEST_F(ShadowMatcherTest, CatchesAMissingRecordAHeaderADigitAndAPartition) {
  for (int n = 1; n <= 6; ++n) Own(OutboxSample(n));
  std::vector<ShadowSample> live = {OutboxSample(1), OutboxSample(3), OutboxSample(4),
                                    OutboxSample(5), OutboxSample(6)};
  live[1].headers.pop_back();
  live[2].value = R"({"n":9})";
  live[3].partition = 1;
  for (const ShadowSample& sample : live) Live(sample);
  Pass();
  EXPECT_THAT(Findings(),
              ElementsAre("1 public.t: differs in header type", "1 public.t: differs in value n",
                          "1 public.t: differs in partition", "1 public.t: only walpost sends it"));
  EXPECT_EQ(report().identical, 2);
  EXPECT_EQ(report().findings[1].in_live, std::nullopt);
}

TEST_F(ShadowMatcherTest, ATimeInTheDataIsNotTheClock) {
  Own({.value = R"({"made":1800000000001,"at":NOW})"});
  Live({.value = R"({"made":1800000000002,"at":NOW})"});
  Confirm();
  EXPECT_THAT(Findings(), ElementsAre("1 public.t: differs in value made"));
}

TEST_F(ShadowMatcherTest, ARecordWithNoIdIsPairedByItsKeyOrItsValue) {
  Confirm();
  for (int n = 1; n <= 3; ++n) Own(RowSample(n));
  Live(RowSample(7));
  Live(RowSample(2));
  Live({.key = "other", .value = RowSample(3).value});
  Confirm();
  EXPECT_THAT(Findings(),
              ElementsAre("1 public.t: differs in value n", "1 public.t: differs in key"));
}

TEST_F(ShadowMatcherTest, ABacklogFromBeforeTheStartIsNoFinding) {
  Own(RowSample(5));
  Own(RowSample(6));
  // The first has the effect of a later change, and so is taken for it.
  for (const int n : {6, 1, 2}) {
    Live(RowSample(n));
    Pass(100);
  }
  Live(RowSample(5));
  Live(RowSample(6));
  Confirm();
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_EQ(report().identical, 2);
  EXPECT_EQ(report().outside, 2);
}

TEST_F(ShadowMatcherTest, ARestartRepeatsChangesFromBeforeTheStartToo) {
  Pass();
  Own(OutboxSample(2));
  Live(OutboxSample(2));
  ++live_pid_;
  Live(OutboxSample(1));
  Live(OutboxSample(2));
  Pass();
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_EQ(report().repeats, 1);
}

TEST_F(ShadowMatcherTest, CatchesAnExtraRecordOnceTheWalIsRead) {
  Own(OutboxSample(1));
  Live(OutboxSample(1));
  Live(OutboxSample(2));
  matcher_.TopicsAreRead(matcher_.Look(now_, {wal_end_.value + 1}, confirmed_, live_pid_));
  matcher_.WalIsRead(wal_end_);
  EXPECT_THAT(Findings(), IsEmpty());
  ++wal_end_.value;
  Pass();
  EXPECT_THAT(Findings(), ElementsAre("1 public.t: only the live connector sent it"));
}

TEST_F(ShadowMatcherTest, OtherProducersAndSnapshotsAreCountedApart) {
  Confirm();
  const ShadowSample own = {.headers = {{"__debezium.context.connectorLogicalName", "db"}}};
  Own(own);
  Live(own);
  Live(RowSample(1));
  Live({.value = "1", .headers = {{"__debezium.context.connectorLogicalName", "other"}}});
  Live({.value = R"({"op":"r"})", .headers = own.headers});
  Pass();
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_EQ(report().foreign, 2);
  EXPECT_EQ(report().resent, 1);
}

TEST_F(ShadowMatcherTest, AnLsnShowsThatAnExtraRecordIsOfAChangeAfterTheStart) {
  matcher_.NoteTable("t", "public.t");
  wal_end_ = {2000};
  Live({.value = R"({"lsn":999})"});
  Live({.value = R"({"lsn":1500,"backup":"incremental"})"});
  Live({.value = R"({"lsn":2001})"});
  Pass();
  EXPECT_THAT(Finish(), ElementsAre("1 public.t: only the live connector sent it"));
  EXPECT_EQ(report().outside, 2);
}

TEST_F(ShadowMatcherTest, NamesThatAreDataAreNotShown) {
  ShadowSample sample = OutboxSample(1);
  sample.value = R"({"by":{"ann@example.com":{"sha256":1},"4111 1111":1,"u20394":1}})";
  Own(sample);
  sample.value = R"({"by":{"ann@example.com":{"sha256":2},"4111 1111":2,"u20394":2}})";
  Live(sample);
  EXPECT_THAT(Findings(), ElementsAre("1 public.t: differs in value by.*",
                                      "1 public.t: differs in value by.*.sha256"));
}

TEST_F(ShadowMatcherTest, AStalledConnectorHasLostNothing) {
  Own(OutboxSample(1));
  Pass(1000);
  EXPECT_THAT(Findings(), IsEmpty());
  Own(OutboxSample(2));
  EXPECT_THAT(Finish(/*was_cut_short=*/true),
              ElementsAre("1 public.t: the live connector has not come so far"));
  EXPECT_EQ(report().in_flight, 1);
}

TEST_F(ShadowMatcherTest, ARunThatIsCutShortStillNamesTheFieldThatDiffers) {
  Confirm();
  Own(RowSample(1));
  Live(RowSample(2));
  Pass();
  EXPECT_THAT(Finish(/*was_cut_short=*/true), ElementsAre("1 public.t: differs in value n"));
}

TEST_F(ShadowMatcherTest, AnotherPartitionMayBeSlowerButNotForEver) {
  ShadowSample slow = OutboxSample(1);
  slow.partition = 1;
  Own(slow);
  Own(OutboxSample(2));
  Live(OutboxSample(2));
  Pass(50);
  EXPECT_THAT(Findings(), IsEmpty());
  Pass(20);
  EXPECT_THAT(Findings(), ElementsAre("1 public.t: only walpost sends it"));
}

TEST_F(ShadowMatcherTest, NamesTheRowAndTheKeyOnlyWhereTheKeyHelps) {
  origin_->possible = {{"NULL with a default", {"public.t.d"}}};
  ShadowSample sample = OutboxSample(1);
  sample.value = R"({"d":null,"f":2.0E23,"n":1})";
  OwnRecord own = OwnOf(sample);
  sample.value = R"({"d":7,"f":2.0E23,"n":1})";
  own.copied = OwnOf(sample).built;
  matcher_.Add(std::move(own));
  sample.value = R"({"d":7,"f":1.9999999999999998E23,"n":2})";
  Live(sample);
  EXPECT_THAT(
      Findings(),
      ElementsAre(
          "1 public.t: differs in value d; NULL with a default; walpost.compatibility=debezium",
          "1 public.t: differs in value f; Float digits", "1 public.t: differs in value n"));
}

TEST_F(ShadowMatcherTest, AnOlderDebeziumLacksTheContextHeaders) {
  Own({.headers = {{"__debezium.context.taskId", "0"}, {"__debezium.context.runId", "r"}}});
  Live({});
  EXPECT_THAT(Findings(), ElementsAre("1 public.t: differs in header __debezium.context.*; "
                                      "extended.headers.enabled=false"));
}

TEST_F(ShadowMatcherTest, OnlyMergedObjectsMayHaveTheirMembersInAnyOrder) {
  origin_->possible = {{"JSON expansion", {}}};
  const auto differences = [&](const char* built, const char* live) {
    return DiffLive(OwnOf({.value = built}).built, Texts({.value = live}, 0), *origin_, reader_)
        .size();
  };
  EXPECT_EQ(differences(R"({"l":[{"a":1,"b":null}]})", R"({"l":[{"b":null,"a":1}]})"), 0);
  EXPECT_EQ(differences(R"({"l":[{"a":1,"b":2}]})", R"({"l":[{"b":1,"a":2}]})"), 2);
  EXPECT_EQ(differences(R"({"a":1,"b":2})", R"({"b":2,"a":1})"), 1);
  EXPECT_EQ(differences(R"({"a":1})", R"({"a": 1})"), 1);
}

TEST_F(ShadowMatcherTest, TheKindsOfFindingAreBounded) {
  for (int n = 0; n < 1000; ++n) {
    ShadowSample sample = OutboxSample(n);
    Own(sample);
    sample.value = absl::StrCat(R"({"n":)", n, R"(,"member)", n, R"(":1})");
    Live(sample);
  }
  EXPECT_EQ(report().findings.size(), ShadowTally::kMostFindings + 1);
  EXPECT_EQ(report().findings.back().count, 1000 - ShadowTally::kMostFindings);
}

class SmallShadowMatcherTest : public ShadowMatcherTest {
 protected:
  SmallShadowMatcherTest() : ShadowMatcherTest(/*budget_bytes=*/20'000) {}
};

TEST_F(SmallShadowMatcherTest, AFullSideWaitsWhileTheOtherWorksThroughItsBacklog) {
  int count = 0;
  while (!matcher_.own_is_full()) Own(OutboxSample(++count));
  EXPECT_LT(count, 20);
  for (int n = 1; n <= 10'000; ++n) {
    Live(OutboxSample(-n));
    ASSERT_FALSE(matcher_.live_is_full());
  }
  for (int n = 1; n <= count; ++n) Live(OutboxSample(n));
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_EQ(report().identical, count);
}

TEST_F(SmallShadowMatcherTest, APartitionThatIsReadFarAheadLosesNoRecord) {
  int count = 0;
  while (!matcher_.own_is_full()) Own(OutboxSample(++count));
  for (int n = 100; n < 200; ++n) Live(OutboxSample(n));
  for (int n = 1; n <= count; ++n) Live(OutboxSample(n));
  for (int n = 100; n < 200; ++n) Own(OutboxSample(n));
  Confirm();
  EXPECT_THAT(Finish(), IsEmpty());
  EXPECT_GT(report().overflowed, 0);
  EXPECT_EQ(report().identical + report().overflowed, count + 100);
}

TEST_F(SmallShadowMatcherTest, RecordsThatAllDifferDoNotPileUp) {
  Confirm();
  for (int n = 0; n < 1000; ++n) {
    const std::string key = absl::StrCat(n);
    Own({.key = key, .value = R"({"n":1})"});
    Live({.key = key, .value = R"({"n":2})"});
    ASSERT_FALSE(matcher_.own_is_full() && matcher_.live_is_full());
  }
  EXPECT_THAT(Finish(), ElementsAre("1000 public.t: differs in value n"));
}

}  // namespace
}  // namespace walpost

#include "walpost/feed/signal.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "walpost/feed/backfill_requests.h"
#include "walpost/feed/signal_effects.h"
#include "walpost/ports/signal_channel.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string SignalJson(const std::string& type, const std::string& data) {
  return absl::StrCat(R"({"id":"s1","type":")", type, R"(","data":)", data, "}");
}

TEST(SignalTest, AMalformedOneGivesItsIdAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"[]", "not a JSON object"},
      {R"("{")", "its data is not valid JSON"},
      {"{}", "`data-collections` is missing"},
      {R"({"data-collections":"public.a"})", "not a list"},
      {R"({"data-collections":[1]})", "other than a string"},
      {R"({"data-collections":["("]})", "`data-collections`: "},
      {R"({"data-collections":["a"],"type":"full"})", "neither incremental nor blocking"},
      {R"({"data-collections":["a"],"additional-conditions":{}})", "not a list"},
      {R"({"data-collections":["a"],"additional-conditions":["n > 1"]})", "needs a"},
      {R"({"data-collections":["a"],"additional-conditions":[{"data-collection":"a"}]})",
       "needs a"},
      {R"({"data-collections":["a"],"additional-condition":"true\u0000"})", "NUL"},
      {R"({"data-collections":["a"],"surrogate-key":["n"]})", "not a string"}};
  for (const auto& [data, cause] : cases) {
    Signal signal;
    const absl::Status status = ParseSignalMessage(SignalJson("execute-snapshot", data), signal);
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause)) << data;
    EXPECT_EQ(signal.id, "s1");
  }
}

TEST(SignalTest, ARowHasThreeColumnsInTheDatabasesEncoding) {
  const auto parse = [](const std::vector<Cell>& row, Signal& signal) {
    return std::string(ParseSignalRow({.encoding = "LATIN1"}, row, signal).message());
  };
  Signal signal;
  EXPECT_EQ(
      parse({Cell::Text("s"), Cell::Text("LOG "), Cell::Text("{\"message\":\"\xe9\"}")}, signal),
      "");
  EXPECT_EQ(signal.message, "é");
  EXPECT_EQ(parse({Cell::Text("s"), Cell::Text("pause-snapshot"), Cell::Null()}, signal), "");
  EXPECT_THAT(parse({Cell::Text("s"), Cell::Text("log")}, signal), HasSubstr("three columns"));
  const std::string long_data(kMaxSignalBytes + 1, ' ');
  EXPECT_THAT(parse({Cell::Text("long"), Cell::Text("log"), Cell::Text(long_data)}, signal),
              HasSubstr("limit of 64 KiB"));
  EXPECT_EQ(signal.id, "long");
}

class SignalEffectsTest : public testing::Test {
 protected:
  static Signal Parsed(const std::string& type, const std::string& data) {
    Signal signal;
    EXPECT_EQ(ParseSignalMessage(SignalJson(type, data), signal), absl::OkStatus());
    return signal;
  }

  absl::StatusOr<SignalledJob> Plan(const std::string& data) const {
    return PlanSignalledJob(Parsed("execute-snapshot", data), settings_, inventory_, snapshots_);
  }

  void Queue(const std::string& data) { snapshots_.jobs.push_back(Plan(data).value().job); }

  std::vector<JobChange> Control(const std::string& type, const std::string& data = "{}") {
    return ControlJobs(Parsed(type, data), inventory_, snapshots_);
  }

  Settings settings_;
  Inventory inventory_{
      settings_, {.tables = {{1, "public", "a"}, {2, "public", "b"}, {3, "public", "My.Table"}}}};
  Snapshots snapshots_;
};

TEST_F(SignalEffectsTest, TablesKeepTheSignalsOrderAndTakeTheFirstConditionThatMatches) {
  const SignalledJob planned = Plan(R"({
      "data-collections":["public.b","none","public.[ab]","\"public\".\"My.Table\""],
      "additional-conditions":[{"data-collection":"PUBLIC.A","filter":"one"},
                               {"data-collection":"public.[ab]","filter":"two"}]})")
                                   .value();
  EXPECT_THAT(planned.job.tables, ElementsAre(2, 1, 3));
  EXPECT_THAT(planned.job.choices, ElementsAre(FieldsAre(2, "two"), FieldsAre(1, "one")));
  EXPECT_THAT(planned.unknown, ElementsAre("none"));
}

TEST_F(SignalEffectsTest, TheQueueIsLimitedInJobsAndBytes) {
  const std::string small = R"({"data-collections":["public.a"]})";
  for (size_t i = 0; i < kMostRequestedJobs; ++i) Queue(small);
  EXPECT_THAT(std::string(Plan(small).status().message()), HasSubstr("at most 32"));
  snapshots_.jobs.clear();
  const std::string large = absl::StrCat(R"({"data-collections":[".*"],"additional-condition":")",
                                         std::string(50'000, 'x'), "\"}");
  Queue(large);
  EXPECT_THAT(std::string(Plan(large).status().message()), HasSubstr("262144 bytes"));
}

TEST_F(SignalEffectsTest, OnlySignalledIncrementalSnapshotsArePausedOrStopped) {
  const std::vector<SnapshotJob> others = {{.kind = SnapshotJob::Kind::kNewTable, .tables = {1}},
                                           {.kind = SnapshotJob::Kind::kBackfill, .tables = {1}}};
  snapshots_.jobs = others;
  Queue(R"({"data-collections":["public.a","public.b"]})");
  EXPECT_THAT(Control("pause-snapshot"), ElementsAre(FieldsAre("s1", ElementsAre(1, 2))));
  EXPECT_THAT(Control("pause-snapshot"), IsEmpty());
  EXPECT_TRUE(Plan(R"({"data-collections":["public.a"]})").value().job.paused);
  Control("stop-snapshot", R"({"data-collections":["none"]})");
  Control("stop-snapshot", R"({"data-collections":["public.b"]})");
  EXPECT_THAT(Control("resume-snapshot"), ElementsAre(FieldsAre("s1", ElementsAre(1))));
  EXPECT_THAT(Control("stop-snapshot"), ElementsAre(FieldsAre("s1", ElementsAre(1))));
  EXPECT_EQ(snapshots_.jobs, others);
}

TEST_F(SignalEffectsTest, ATakeoverKeepsConditionsAndSurrogateKeys) {
  const std::vector<SnapshotJob> jobs =
      JobsOfTakeover({.unfinished = {{"public.b", "n > 1", "n", "s1"},
                                     {"public.gone", "", "n", "s1"},
                                     {"public.a", "", "n", "s1"},
                                     {"public.a", "", "", "s2"}}},
                     inventory_);
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_THAT(jobs[0].tables, ElementsAre(2, 1));
  EXPECT_THAT(jobs[0].choices, ElementsAre(FieldsAre(2, "n > 1")));
  EXPECT_EQ(jobs[0].surrogate_key, "n");
  EXPECT_EQ(jobs[1].id, "s2");
}

}  // namespace
}  // namespace walpost

#include "walpost/ops/guarded_replay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "tests/unit/feed/fake_scanner.h"

namespace walpost {
namespace {

using testing::ElementsAre;

// Repairs one key, beside a relay that gets in just ahead of the guard's sends.
class GuardedReplayTest : public testing::Test, public ReplaySource, public ReplayOutput {
 protected:
  void Relay(absl::string_view value, absl::string_view key = "k") {
    scanner.Append({.topic = "t", .key = key, .value = value}, 0);
  }

  absl::StatusOr<Feed::Pumped> Pump(size_t /*most_events*/, ReplayOutput& out) override {
    const EncodedRecord repair = {.topic = "t", .key = "k", .value = "repair"};
    RETURN_IF_ERROR(out.Send("id", std::span(&repair, 1)));
    return Feed::Pumped::kDone;
  }
  absl::Status Send(const std::string& id, const Output& records) override {
    return Amend(id, records);
  }
  absl::Status Amend(const std::string& /*id*/, const Output& records) override {
    if (!just_before.empty()) {
      Relay(just_before.front());
      just_before.pop_front();
    }
    for (const EncodedRecord& record : *records) scanner.Append(record, 0);
    if (!just_after.empty()) Relay(std::exchange(just_after, ""));
    return absl::OkStatus();
  }
  absl::Status Confirm() override { return absl::OkStatus(); }

  std::vector<std::string> Repair() {
    GuardedReplay guarded(*this, scanner, reader, {{"t", {judged}}});
    EXPECT_TRUE(guarded.Pump(10, *this).ok());
    left_out = guarded.left_out();
    std::vector<std::string> values;
    for (const auto& record : scanner.topics["t"].partitions[0].records)
      values.push_back(record.value);
    return values;
  }

  FakeScanner scanner;
  RecordReader reader;
  int64_t judged = 0;
  std::deque<std::string> just_before;
  std::string just_after;
  int64_t left_out = 0;
};

TEST_F(GuardedReplayTest, RepairsAQuietKey) {
  Relay("old");
  judged = 1;
  Relay("other", "another key");
  EXPECT_THAT(Repair(), ElementsAre("old", "other", "repair"));
}

TEST_F(GuardedReplayTest, LeavesOutAKeyWithARecordSinceItWasJudged) {
  Relay("new");
  EXPECT_THAT(Repair(), ElementsAre("new"));
  EXPECT_EQ(left_out, 1);
}

TEST_F(GuardedReplayTest, ARecordBehindTheRepairIsLeftAlone) {
  just_after = "new";
  EXPECT_THAT(Repair(), ElementsAre("repair", "new"));
}

TEST_F(GuardedReplayTest, PutsBackWhatItOvertookUntilTheNewestIsLast) {
  just_before = {"a", "b"};
  EXPECT_THAT(Repair(), ElementsAre("a", "repair", "b", "a", "a", "b"));
}

TEST_F(GuardedReplayTest, PutsBackWhatALaterRecordMayBuildOn) {
  just_before = {"insert"};
  just_after = "update";
  EXPECT_THAT(Repair(), ElementsAre("insert", "repair", "update", "insert", "update"));
}

}  // namespace
}  // namespace walpost

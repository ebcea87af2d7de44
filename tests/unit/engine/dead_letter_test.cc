#include "walpost/engine/dead_letter.h"

#include <gtest/gtest.h>

#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/ports/record_sink.h"

namespace walpost {
namespace {

// Format version 1. Users have these stored: every later release must still read them.
TEST(DeadLetterTest, KeepsTheRowWithoutWhatTheConfigHides) {
  const Table table = RigOutbox("jsonb", {RigColumn("card", "text")});
  const PipelineRig rig("column.exclude.list=public.outbox.card", table);
  const std::vector<Cell> row = RigCells({"e-1", nullptr, "k", "{\"a\": 1}", "4111"});
  EXPECT_EQ(
      DescribeChange(table, *rig.plan, {.after = row}, PipelineRig::kProvenance),
      R"({"version":1,"op":"c","lsn":"0/64","xid":7,"commit_time_us":4000,"schema":"public","table":"outbox",)"
      R"("after":{"id":"e-1","aggregatetype":null,"aggregateid":"k","payload":"{\"a\": 1}"}})");
  EXPECT_EQ(
      DescribeMessage({true, "outbox", "\xff"}, PipelineRig::kProvenance),
      R"({"version":1,"op":"m","lsn":"0/64","xid":7,"commit_time_us":4000,"prefix":"outbox","content_base64":"/w=="})");
}

TEST(DeadLetterTest, PartsFitTheLimitAndJoinUpAgain) {
  constexpr size_t kLimitBytes = 2000;
  for (const size_t size : {1, 1400, 1500, 1600, 50'000}) {
    DeadLetter letter = {.event = {EventRef::InStream({16}, 2), "e-1", "too large"}};
    for (size_t i = 0; i < size; ++i) letter.value += static_cast<char>('a' + i % 23);
    std::string joined;
    std::vector<std::string> numbers;
    const absl::Status status =
        SplitDeadLetter(letter, Settings(), kLimitBytes, [&](const EncodedRecord& part) {
          EXPECT_LE(WireBytes(part), kLimitBytes);
          EXPECT_EQ(part.key, "0/10#2");
          absl::StrAppend(&joined, part.value.value_or(""));
          numbers.emplace_back(part.headers.back().value.value_or(""));
          return absl::OkStatus();
        });
    EXPECT_TRUE(status.ok());
    EXPECT_EQ(joined, letter.value);
    for (size_t i = 0; i < numbers.size(); ++i)
      EXPECT_EQ(numbers[i], absl::StrCat(i + 1, "/", numbers.size()));
  }
}

}  // namespace
}  // namespace walpost

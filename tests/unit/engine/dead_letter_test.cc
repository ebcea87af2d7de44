#include "walpost/engine/dead_letter.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "tests/unit/engine/letter_text.h"
#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/base/json.h"
#include "walpost/ports/record_sink.h"

namespace walpost {
namespace {

// Format version 1. Users have these stored: every later release must still read them.
TEST(DeadLetterTest, KeepsTheRowWithoutWhatTheConfigHides) {
  const Table table = RigOutbox("jsonb", {RigColumn("card", "text")});
  const PipelineRig rig("column.exclude.list=public.outbox.card", table);
  const std::vector<Cell> row = RigCells({"e-1", nullptr, "k", "{\"a\": 1}", "4111"});
  EXPECT_EQ(
      WholeText(DescribeChange(table, *rig.plan, {.after = row}, PipelineRig::kProvenance)),
      R"({"version":1,"op":"c","lsn":"0/64","xid":7,"commit_time_us":4000,"schema":"public","table":"outbox",)"
      R"("after":{"id":"e-1","aggregatetype":null,"aggregateid":"k","payload":"{\"a\": 1}"}})");
  EXPECT_EQ(
      WholeText(DescribeMessage("outbox", "\xff", PipelineRig::kProvenance)),
      R"({"version":1,"op":"m","lsn":"0/64","xid":7,"commit_time_us":4000,"prefix":"outbox","content_base64":"/w=="})");
}

TEST(DeadLetterTest, SlicesSplitNoCharacterAndNoGroupOfBase64) {
  std::string text;
  while (text.size() < 200'000) text += "\xf0\x9f\x98\x80\"\xc3\xa9";
  for (int shift = 0; shift < 7; ++shift, text.insert(0, "x")) {
    LetterValue value;
    value.Append(LetterValue::Form::kString, text);
    value.Append(LetterValue::Form::kBase64String, text);
    EXPECT_TRUE(WholeText(value) == Json(text).text() + Json(absl::Base64Escape(text)).text());
  }
}

TEST(DeadLetterTest, PartsFitTheLimitAndJoinUpAgain) {
  constexpr size_t kLimitBytes = 2000;
  for (const size_t size : {1, 1400, 1500, 1600, 50'000}) {
    DeadLetter letter = {.event = {EventRef::InStream({16}, 2), "e-1", "too large"}};
    std::string text;
    for (size_t i = 0; i < size; ++i) text += static_cast<char>('a' + i % 23);
    letter.value.Append(LetterValue::Form::kJson, text);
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
    EXPECT_EQ(joined, text);
    for (size_t i = 0; i < numbers.size(); ++i)
      EXPECT_EQ(numbers[i], absl::StrCat(i + 1, "/", numbers.size()));
  }
}

}  // namespace
}  // namespace walpost

#include "walpost/engine/dead_letter_reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/engine/letter_text.h"
#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/engine/dead_letter.h"

namespace walpost {
namespace {

TEST(DeadLetterReaderTest, ReadsBackARow) {
  const Table table = RigOutbox();
  const PipelineRig rig("", table);
  const std::vector<Cell> cells = RigCells({"id", "a\"\n\xc3\xa9", nullptr, "{}"});
  const StoredLetter letter =
      StoredLetter::Parse(
          WholeText(DescribeChange(table, *rig.plan, {.after = cells}, rig.kProvenance)))
          .value();
  EXPECT_EQ(letter.operation, Operation::kInsert);
  EXPECT_EQ(letter.table, "public.outbox");
  EXPECT_EQ(letter.provenance.commit_time_us, rig.kProvenance.commit_time_us);
  ASSERT_EQ(letter.after.size(), 4);
  EXPECT_EQ(letter.after[1].text, "a\"\n\xc3\xa9");
  EXPECT_EQ(letter.after[2].text, std::nullopt);
}

TEST(DeadLetterReaderTest, ReadsBackBytesThatAreNotText) {
  Table table = RigOutbox();
  table.encoding = "SQL_ASCII";
  const PipelineRig rig("", table);
  const std::vector<Cell> cells = RigCells({"id", "caf\xe9", nullptr, "{}"});
  const StoredLetter letter =
      StoredLetter::Parse(WholeText(DescribeChange(table, *rig.plan, {.after = cells}, {})))
          .value();
  EXPECT_EQ(letter.after[1].text, "caf\xe9");
  EXPECT_TRUE(letter.after[1].is_bytes);
}

TEST(DeadLetterReaderTest, ReadsBackAMessageOfAnyBytes) {
  const std::string content("\0\xff", 2);
  const StoredLetter letter =
      StoredLetter::Parse(WholeText(DescribeMessage("outbox", content, {}))).value();
  EXPECT_EQ(std::tuple(letter.operation, letter.prefix, letter.content),
            std::tuple(std::nullopt, "outbox", content));
}

TEST(DeadLetterReaderTest, RefusesWhatItDoesNotKnow) {
  for (const char* json : {"", "{", "[1]", "3", R"({"version":1})", R"({"version":2})"})
    EXPECT_FALSE(StoredLetter::Parse(json).ok()) << json;
}

TEST(DeadLetterReaderTest, JoinsOnlyTheWholeOfALetter) {
  LetterJoiner joiner;
  const auto add = [&](const char* key, const char* part, const char* value) {
    const EncodedHeader header = {"walpost.part", part};
    return joiner.Add({.key = key, .value = value, .headers = {&header, 1}});
  };
  EXPECT_EQ(add("a", "2/2", "lost its start"), std::nullopt);
  EXPECT_EQ(add("a", "1/2", "cut short"), std::nullopt);
  EXPECT_EQ(add("b", "1/2", "wh"), std::nullopt);
  EXPECT_EQ(add("a", "2/2", "another's"), std::nullopt);
  EXPECT_EQ(add("b", "2/2", "ole"), "whole");
  EXPECT_EQ(joiner.Add({.value = "no letter"}), std::nullopt);
}

}  // namespace
}  // namespace walpost

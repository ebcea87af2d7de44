#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "walpost/postgres/copy_reader.h"

namespace walpost {
namespace {

std::vector<std::string> FieldsOf(std::string line) {
  std::vector<Cell> cells;
  SplitCopyLine(line, cells);
  std::vector<std::string> fields;
  fields.reserve(cells.size());
  for (const Cell& cell : cells)
    fields.emplace_back(cell.state == Cell::State::kNull ? "<null>" : cell.text);
  return fields;
}

TEST(CopyLineTest, TellsNullFromEmptyAndFromItsOwnSpelling) {
  EXPECT_THAT(FieldsOf("\\N\t\t\\\\N\tx\n"), testing::ElementsAre("<null>", "", "\\N", "x"));
  EXPECT_THAT(FieldsOf("\n"), testing::ElementsAre(""));
}

TEST(CopyLineTest, UndoesEveryEscape) {
  EXPECT_THAT(FieldsOf("a\\b\\f\\n\\r\\t\\v\\\\z\té\\\\\n"),
              testing::ElementsAre("a\b\f\n\r\t\v\\z", "é\\"));
}

TEST(QuotingTest, TextStaysText) {
  EXPECT_EQ(QuoteLiteral("it's \\"), "'it''s \\'");
  EXPECT_EQ(ArrayLiteral({"a,b", "\"\\", "NULL"}), R"({"a,b","\"\\","NULL"})");
}

}  // namespace
}  // namespace walpost

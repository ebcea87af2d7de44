#include "walpost/ops/invocation.h"

#include <gtest/gtest.h>

#include "walpost/config/text_file.h"

namespace walpost {
namespace {

std::string WithOverride(const std::string& entry) {
  return InvocationOf({.connector_path = "/no/a.json", .overrides = {entry}}).by_file;
}

TEST(InvocationTest, OverridesAreShownUnlessTheyMayBeSecret) {
  EXPECT_EQ(WithOverride("slot.name=a"), "/no/a.json --set slot.name=a");
  EXPECT_EQ(WithOverride("database.password=${env:P}"),
            "/no/a.json --set 'database.password=${env:P}'");
  EXPECT_EQ(WithOverride("database.password=hunter2"),
            R"(/no/a.json --set database.password="${SET_DATABASE_PASSWORD:?}")");
  EXPECT_EQ(WithOverride("unknown=hunter2"), R"(/no/a.json --set unknown="${SET_UNKNOWN:?}")");
  EXPECT_EQ(WithOverride("column.mask.hash.MD5.with.salt.hunter2=a.b.c"),
            "/no/a.json --set column.mask.hash.MD5.with.salt."
            R"("${SET_COLUMN_MASK_HASH_MD5_WITH_SALT:?}"'=a.b.c')");
}

TEST(InvocationTest, ANameThatReadsAsAFlagIsNotUsed) {
  EXPECT_EQ(ArgumentsByName("a b", "[::1]:1", "/t"), "'a b' --relay '[::1]:1' --token-file /t");
  EXPECT_EQ(ArgumentsByName("--yes", "[::1]:1", ""), "");
}

TEST(InvocationTest, AWordHasNothingThatTheLogOrThePageWouldChange) {
  EXPECT_EQ(ShellWord("é'"), R"('é'\''')");
  EXPECT_EQ(ShellWord("`é\n'\\"), R"($'\140é\012\047\134')");
  EXPECT_EQ(ShellWord("a\xff"), R"($'a\377')");
}

}  // namespace
}  // namespace walpost

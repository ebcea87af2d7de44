#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "walpost/base/arena.h"
#include "walpost/base/log.h"
#include "walpost/base/lsn.h"

namespace walpost {
namespace {

TEST(LsnTest, ReadsAndWritesPostgresNotation) {
  EXPECT_EQ(Lsn::Parse("16/B374D848"), Lsn{0x16B374D848});
  EXPECT_EQ(Lsn{0x100000001}.ToString(), "1/1");
  for (const char* text : {"", "16", "/1", "1/", "1/100000000", "g/1"})
    EXPECT_EQ(Lsn::Parse(text), std::nullopt) << text;
}

TEST(ArenaTest, EarlierCopiesSurviveGrowth) {
  Arena arena;
  for (int round = 0; round < 3; ++round, arena.Reset()) {
    std::vector<absl::string_view> copies;
    for (size_t size = 0; size < 3'000'000; size = 2 * size + 1)
      copies.push_back(arena.Copy(std::string(size, static_cast<char>('a' + copies.size()))));
    for (size_t i = 0; i < copies.size(); ++i)
      EXPECT_EQ(copies[i].find_first_not_of(static_cast<char>('a' + i)), absl::string_view::npos);
  }
}

TEST(ArenaTest, SharesOnlyWhatItWillNotUseAgain) {
  Arena arena;
  const std::string text(2 * Arena::kRetainedBytes, 'x');
  const absl::string_view small = arena.Copy("small");
  const absl::string_view huge = arena.Copy(text);
  arena.Copy("later");
  EXPECT_EQ(arena.Share(small), nullptr);
  EXPECT_EQ(arena.Share(text), nullptr);
  const std::shared_ptr<const void> owner = arena.Share(huge);
  arena.Reset();
  arena.Copy(std::string(text.size(), 'y'));
  EXPECT_EQ(owner.use_count(), 1);
  EXPECT_TRUE(huge == text);
}

TEST(LogTest, DataCannotForgeALine) {
  EXPECT_EQ(Printable("a\nerror \x1b[2Jé"), "a\\x0aerror \\x1b[2Jé");
}

}  // namespace
}  // namespace walpost

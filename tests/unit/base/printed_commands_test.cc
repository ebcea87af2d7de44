#include "walpost/base/printed_commands.h"

#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "walpost/base/json_strings.h"

namespace walpost {
namespace {

Invocation OfRelay() { return {"/opt/walpost", "shop --relay db:1", "/etc/shop.json"}; }

TEST(PrintedCommandsTest, TheRelayIsAskedWhereItCanBe) {
  EXPECT_EQ(CompleteCommands("`a`: `walpost recover`, then `walpost verify --repair`.", OfRelay()),
            "`a`: `/opt/walpost recover shop --relay db:1`, then "
            "`/opt/walpost verify /etc/shop.json --repair`.");
  EXPECT_EQ(CompleteCommands("`walpost backfill CONNECTOR 't' --yes`", OfRelay()),
            "`/opt/walpost backfill shop --relay db:1 't' --yes`");
}

TEST(PrintedCommandsTest, OnlyAFileNeedsItsFolder) {
  const Invocation both = {"walpost", "shop", "/a.json", "/srv"};
  EXPECT_EQ(CompleteCommands("`walpost status` `walpost check`", both),
            "`walpost status shop` `env -C /srv walpost check /a.json`");
  EXPECT_EQ(CompleteCommands("`walpost status`", {.by_file = "/a.json"}),
            "`walpost status /a.json`");
}

TEST(PrintedCommandsTest, OtherTextStays) {
  for (const char* text : {"`walpost.source`", "walpost recover", "`walpost recover", "`walpost `",
                           "`walpost slots`", "`walpost runs`", "`walpost skip shop --id 1`"})
    EXPECT_EQ(CompleteCommands(text, OfRelay()), text);
}

TEST(PrintedCommandsTest, OnlyArgumentsMakeACommand) {
  for (const char* text : {"`walpost skip --id 1;touch x`", "`walpost skip --id $(x)`",
                           "`walpost skip --id 'a`", R"(`walpost skip --id $'\'';x'`)"})
    EXPECT_EQ(CompleteCommands(text, OfRelay()), text);
  EXPECT_EQ(CompleteCommands(R"(`walpost skip --id 'a;'\''b' $'\140'`)", OfRelay()),
            R"(`/opt/walpost skip shop --relay db:1 --id 'a;'\''b' $'\140'`)");
}

TEST(PrintedCommandsTest, ProseHasNoCommand) {
  EXPECT_EQ(AsProse("`slot.name` `rm x` `"), R"(`slot.name` \x60rm x\x60 \x60)");
  for (const char* text : {"`walpost drop`", "``walpost drop``", "`a`walpost drop`b`"})
    EXPECT_FALSE(HasCommands(AsProse(text))) << text;
}

TEST(PrintedCommandsTest, AChangeGoesAroundCommands) {
  const auto hide = [](absl::string_view text) {
    return absl::StrReplaceAll(text, {{"walpost", "*"}});
  };
  EXPECT_EQ(ChangeAroundCommands("walpost: `walpost skip --id 'walpost'` `walpost x`", hide),
            "*: `walpost skip --id 'walpost'` `* x`");
}

TEST(PrintedCommandsTest, AScopeLastsAsLongAsItLives) {
  {
    const CommandScope scope(OfRelay);
    EXPECT_EQ(CommandScope::Complete("`walpost drop`"), "`/opt/walpost drop /etc/shop.json`");
  }
  EXPECT_EQ(CommandScope::Complete("`walpost drop`"), "`walpost drop`");
}

TEST(JsonStringsTest, OnlyStringsChange) {
  const auto with = [](const char* text) {
    return Json::Object({{"a", Json::Array({text, -1, UINT64_MAX, 0.1, 1e300, true, Json()})},
                         {"b", Json::Object({})}});
  };
  EXPECT_EQ(ChangeStrings(with("a"), [](absl::string_view) { return "\"\n"; }).text(),
            with("\"\n").text());
}

}  // namespace
}  // namespace walpost

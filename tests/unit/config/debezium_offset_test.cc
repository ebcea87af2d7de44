#include "walpost/config/debezium_offset.h"

#include "absl/strings/escaping.h"
#include "tests/unit/config/config_files.h"

namespace walpost {
namespace {

using testing::HasSubstr;

Settings ShopSettings(const std::string& name, const std::string& file = "") {
  Settings settings;
  settings.topic_prefix = "shop";
  settings.debezium_offsets = {.file = file, .connector_name = name};
  return settings;
}

TEST(DebeziumOffsetTest, OnlyTheLastCommitIsASafePoint) {
  EXPECT_EQ(ParseDebeziumOffset(R"({"lsn":90,"lsn_proc":90,"lsn_commit":70})")->commit_lsn,
            Lsn{70});
  EXPECT_EQ(ParseDebeziumOffset(R"({"lsn":90,"lsn_proc":90})")->commit_lsn, Lsn{});
  for (const char* value : {"", "[]", R"({"file":"binlog.1"})", R"({"lsn_commit":-1})"}) {
    EXPECT_FALSE(ParseDebeziumOffset(value).ok()) << value;
  }
}

TEST(DebeziumOffsetTest, TellsWhetherTheFirstSnapshotFinished) {
  const std::pair<const char*, bool> cases[] = {
      {R"({"lsn":1})", true},
      {R"({"lsn":1,"snapshot":true,"last_snapshot_record":false})", false},
      {R"({"lsn":1,"snapshot":true,"last_snapshot_record":true})", true},
      {R"({"lsn":1,"snapshot":"INITIAL","snapshot_completed":false})", false},
      {R"({"lsn":1,"snapshot":"INITIAL","snapshot_completed":true})", true},
      {R"({"lsn":1,"snapshot":"INCREMENTAL","snapshot_completed":false})", true}};
  for (const auto& [value, finished] : cases) {
    EXPECT_EQ(ParseDebeziumOffset(value)->snapshot_finished, finished) << value;
  }
}

TEST(DebeziumOffsetTest, AKeyNeedsBothTheNameAndThePrefix) {
  Settings settings = ShopSettings("a");
  EXPECT_TRUE(IsDebeziumOffsetKey(R"(["a",{"server":"shop"}])", settings));
  EXPECT_TRUE(
      IsDebeziumOffsetKey(R"({"schema":null,"payload":["a",{"server":"shop"}]})", settings));
  for (const char* key : {R"(["b",{"server":"shop"}])", R"(["a",{"server":"other"}])",
                          R"(["a",null])", R"([1,{"server":1}])", "[", ""}) {
    EXPECT_FALSE(IsDebeziumOffsetKey(key, settings)) << key;
  }
  settings.debezium_offsets.connector_name = "";
  EXPECT_TRUE(IsDebeziumOffsetKey(R"(["b",{"server":"shop"}])", settings));
}

class OffsetFileTest : public ConfigFilesTest {
 protected:
  // What Java's ObjectOutputStream wrote for connectors a (commit 70), b (commit 80) and c (null).
  static std::string File() {
    return absl::HexStringToBytes(
        "aced0005737200116a6176612e7574696c2e486173684d61700507dac1c31660d103000246000a6c6f61644661"
        "63746f724900097468726573686f6c6478703f4000000000000c77080000001000000003757200025b42acf317"
        "f8060854e00200007870000000175b2262222c7b22736572766572223a2273686f70227d5d7571007e00020000"
        "00117b226c736e5f636f6d6d6974223a38307d7571007e0002000000175b2263222c7b22736572766572223a22"
        "73686f70227d5d707571007e0002000000175b2261222c7b22736572766572223a2273686f70227d5d7571007e"
        "0002000000117b226c736e5f636f6d6d6974223a37307d78");
  }

  absl::StatusOr<std::optional<DebeziumOffset>> Read(const std::string& bytes, const char* name) {
    return ReadDebeziumOffsetFile(ShopSettings(name, Write("offsets", bytes)));
  }
};

TEST_F(OffsetFileTest, FindsThisConnectorsOffset) {
  EXPECT_EQ(Read(File(), "a")->value().commit_lsn, Lsn{70});
  EXPECT_EQ(Read(File(), "b")->value().commit_lsn, Lsn{80});
  EXPECT_FALSE(Read(File(), "c")->has_value());
  EXPECT_FALSE(ReadDebeziumOffsetFile(ShopSettings("a", "/absent"))->has_value());
  EXPECT_THAT(Read(File(), "").status().ToString(), HasSubstr("set `name`"));
}

TEST_F(OffsetFileTest, AFileCutShortIsAnError) {
  for (size_t size = 1; size < File().size() - 1; ++size) {
    EXPECT_THAT(Read(File().substr(0, size), "a").status().ToString(), HasSubstr("damaged"));
  }
}

}  // namespace
}  // namespace walpost

// Keeps docs/reference/configuration.md in step with the keys that the code asks for.
#include "tests/unit/config/documented_keys.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tests/unit/config/config_files.h"
#include "walpost/config/keys.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {
namespace {

class DocumentedKeysTest : public ConfigFilesTest {
 protected:
  // The keys under `prefix` that are asked for in building a pipeline, less that prefix.
  std::set<std::string> AskedKeys(const std::string& lines, absl::string_view prefix) {
    const Settings settings = Load(lines);
    EXPECT_EQ(Pipeline::Create(settings, "run").status(), absl::OkStatus());
    std::set<std::string> keys;
    for (absl::string_view key : settings.options.AskedKeys()) {
      if (absl::ConsumePrefix(&key, prefix)) keys.emplace(key);
    }
    return keys;
  }

  static std::set<std::string> KeysOfClass(absl::string_view name) {
    std::set<std::string> keys;
    for (const std::string& row : DocumentedRows("Transform and converter keys")) {
      if (absl::StartsWith(row, name)) AddQuotedKeys(row, keys);
    }
    return keys;
  }
};

TEST_F(DocumentedKeysTest, TheHonouredKeysAreThoseThatAreRead) {
  std::set<std::string> asked = AskedKeys("", "");
  for (const std::string& key : asked) {
    const KeyRule* rule = FindKeyRule(key);
    EXPECT_TRUE(rule != nullptr && rule->support == KeySupport::kHonoured) << key;
  }
  asked.insert("database.ssl.mode");  // Renamed before any key is read.
  asked.insert("predicates");         // Read once a transform names one.
  for (const KeyRule& rule : KeyRules()) {
    if (rule.support != KeySupport::kHonoured || absl::EndsWith(rule.key, "*")) continue;
    EXPECT_TRUE(asked.contains(std::string(rule.key))) << rule.key;
  }
}

TEST_F(DocumentedKeysTest, EachTransformsRowHasTheKeysThatItReads) {
  // With these settings each class reads all its keys.
  const std::pair<std::string, std::string> transforms[] = {
      {"EventRouter", "table.expand.json.payload=true"},
      {"DecodeLogicalDecodingMessageContent", ""},
      {"ExtractNewRecordState", "drop.tombstones=true"},
      {"ByLogicalTableRouter",
       "topic.regex=a topic.replacement=b key.field.regex=a key.field.replacement=b"},
      {"RegexRouter", "regex=a replacement=b"},
      {"ExtractField$Key", "field=a"},
      {"ValueToKey", "fields=a"},
      {"ReplaceField$Key", ""},
      {"InsertField$Key", "static.field=a static.value=b"},
      {"MaskField$Key", "fields=a"},
      {"InsertHeader", "header=a value.literal=b"},
      {"DropHeaders", "headers=a"},
      {"HeaderFrom$Key", "fields=a headers=b operation=copy"},
      {"Cast$Key", "spec=string"},
      {"Flatten$Key", ""},
      {"HoistField$Key", "field=a"},
      {"SetSchemaMetadata$Key", "schema.name=a"},
      {"TimestampConverter$Key", "target.type=unix"},
      {"TimestampRouter", ""},
      {"TimezoneConverter", "converted.timezone=UTC"},
      {"PartitionRouting", "partition.payload.fields=a partition.topic.num=1"},
      {"HeaderToValue", "fields=a headers=b operation=copy"},
      {"ExtractChangedRecordState", ""},
      {"ActivateTracingSpan", ""},
      {"Filter", ""}};
  for (const auto& [type, options] : transforms) {
    std::string lines = "transforms=t\ntransforms.t.type=" + type;
    for (const absl::string_view option : absl::StrSplit(options, ' ', absl::SkipEmpty())) {
      absl::StrAppend(&lines, "\ntransforms.t.", option);
    }
    std::set<std::string> documented = KeysOfClass(type.substr(0, type.find('$')));
    documented.merge(KeysOfClass("Every transform"));
    EXPECT_THAT(AskedKeys(lines, "transforms.t."), testing::ContainerEq(documented)) << type;
  }
}

TEST_F(DocumentedKeysTest, TheRowOfCloudEventsHasTheKeysThatItReads) {
  EXPECT_THAT(AskedKeys("value.converter=CloudEventsConverter", "value.converter."),
              testing::ContainerEq(KeysOfClass("CloudEventsConverter")));
}

TEST_F(DocumentedKeysTest, EachConvertersRowHasTheKeysThatItReads) {
  for (const std::string type : {"JsonConverter", "StringConverter", "BinaryDataConverter"}) {
    EXPECT_THAT(AskedKeys("key.converter=" + type, "key.converter."),
                testing::ContainerEq(KeysOfClass(type)));
  }
}

}  // namespace
}  // namespace walpost

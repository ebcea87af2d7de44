#include "walpost/ops/config_review.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/config/faulty_keys.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAreArray;

class ConfigReviewTest : public testing::Test, public Clock {
 protected:
  // `words` are KEY=VALUE, over a config that is sound. A KEY alone takes that key out.
  ConfigReview Review(absl::string_view words) {
    Properties config = {{"database.hostname", "127.0.0.1"}, {"database.user", "relay"},
                         {"database.dbname", "shop"},        {"topic.prefix", "shop"},
                         {"key.converter", "JsonConverter"}, {"value.converter", "JsonConverter"}};
    for (const absl::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> entry =
          absl::StrSplit(word, absl::MaxSplits('=', 1));
      config[entry.first] = entry.second;
      if (entry.first == word) config.erase(entry.first);
    }
    absl::StatusOr<ConfigReview> review = ReviewConfig({.offline = true, .posted = config}, *this);
    EXPECT_EQ(review.status(), absl::OkStatus());
    return std::move(review).value_or(ConfigReview());
  }

  std::vector<std::string> BlamedKeys(absl::string_view words) {
    const ConfigReview review = Review(words);
    EXPECT_NE(review.connector, nullptr) << words;
    EXPECT_THAT(review.warnings, IsEmpty()) << words;
    std::vector<std::string> keys;
    keys.reserve(review.faults.size());
    for (const std::string& fault : review.faults) keys.push_back(KeyOfFault(fault));
    return keys;
  }

 private:
  absl::Time Now() const override { return absl::UnixEpoch(); }
  int64_t WallTimeUs() const override { return 0; }
  void Sleep(absl::Duration) const override {}
  bool stop_requested() const override { return false; }
};

TEST_F(ConfigReviewTest, EachFaultIsFoundOnceAloneAndAmongAllTheOthers) {
  const Properties faults = {
      {"topic.prefix", "topic.prefix"},
      {"database.user", "database.user"},
      {"database.port", "database.port=many"},
      {"database.password", "database.password=${env:NOT_ALLOWED}"},
      {"database.wrapperPlugins", "database.wrapperPlugins=x database.iamRegion=eu"},
      {"slot.name", "slot.name=Upper"},
      {"snapshot.mode.configuration.based.start.stream", "snapshot.mode=configuration_based"},
      {"table.include.list", "table.include.list=("},
      {"notification.sink.topic.name", "notification.enabled.channels=sink"},
      {"producer.override.compression.type", "producer.override.compression.type=zip"},
      {"slot.stream.params", "slot.stream.params=a"},
      {"decimal.handling.mode", "decimal.handling.mode=rough"},
      {"column.mask.hash", "column.mask.hash.SHA-7.with.salt.pepper=a.b.c"},
      {"key.converter", "key.converter=Protobuf key.converter.some.option=1"},
      {"value.converter.schemas.enable", "value.converter.schemas.enable=perhaps"},
      {"post.processors.p.type", "post.processors=p post.processors.p.type=Other"}};
  std::string all;
  std::vector<std::string> keys;
  for (const auto& [key, words] : faults) {
    EXPECT_THAT(BlamedKeys(words), ElementsAre(key));
    absl::StrAppend(&all, words, " ");
    keys.push_back(key);
  }
  EXPECT_THAT(BlamedKeys(all), UnorderedElementsAreArray(keys));
}

TEST_F(ConfigReviewTest, EveryTransformIsReadAndNoFaultOnlyFollowsFromAnother) {
  EXPECT_THAT(
      BlamedKeys("transforms=a,b,c,d,e transforms.a.type=Nonesuch transforms.a.option=1 "
                 "transforms.b.type=RegexRouter transforms.b.regex=( transforms.b.replacement=$1 "
                 "transforms.c.type=InsertHeader "
                 "transforms.d.type=EventRouter transforms.d.table.expand.json.payload=maybe "
                 "transforms.d.route.tombstone.on.empty.payload=maybe "
                 "transforms.e.type=EventRouter transforms.e.predicate=p transforms.e.negate=true "
                 "predicates=p predicates.p.type=Nonesuch"),
      UnorderedElementsAreArray(
          {"transforms.a.type", "transforms.b.regex", "transforms.c.header",
           "transforms.c.value.literal", "transforms.d.table.expand.json.payload",
           "transforms.d.route.tombstone.on.empty.payload", "predicates.p.type"}));
}

TEST_F(ConfigReviewTest, AChoiceOfKeysIsOneFault) {
  EXPECT_THAT(BlamedKeys("transforms=a transforms.a.type=InsertField$Value"),
              ElementsAre("transforms.a.static.field"));
}

TEST_F(ConfigReviewTest, AMisspeltKeyIsShownBesideTheOneThatIsMissing) {
  const ConfigReview review = Review("topic.prefix topic.prefx=shop");
  EXPECT_THAT(review.faults, ElementsAre(HasSubstr("`topic.prefix`: is required")));
  EXPECT_THAT(review.warnings, ElementsAre(HasSubstr("did you mean `topic.prefix`")));
}

TEST_F(ConfigReviewTest, OnlyWhatAFaultTouchesIsInDoubt) {
  const Doubts tls = Review("database.sslmode=verify-ful").doubts;
  EXPECT_TRUE(tls.database);
  EXPECT_FALSE(tls.brokers);
  const Doubts protocol = Review("producer.override.security.protocol=TLS").doubts;
  EXPECT_TRUE(protocol.brokers);
  EXPECT_FALSE(protocol.database || protocol.capture || protocol.records);
  const ConfigReview later = Review(
      "transforms=a,b,c transforms.a.type=EventRouter transforms.b.type=Nonesuch "
      "transforms.c.type=EventRouter");
  EXPECT_FALSE(later.doubts.records);
  EXPECT_EQ(later.connector->settings.options.String("transforms", ""), "a");
}

TEST_F(ConfigReviewTest, TheListEndsAtALimitAndSaysSo) {
  std::string aliases;
  for (int i = 0; i < 100; ++i) absl::StrAppend(&aliases, "t", i, ",");
  const ConfigReview review = Review("transforms=" + aliases);
  EXPECT_EQ(review.faults.size(), 25U);
  EXPECT_THAT(review.warnings, ElementsAre(HasSubstr("more faults")));
}

TEST_F(ConfigReviewTest, ASaltIsNotShown) {
  const ConfigReview review = Review("column.mask.hash.MD5.with.salt.pepper=( slot.name=Upper");
  EXPECT_EQ(review.faults.size(), 2U);
  EXPECT_THAT(review.faults, testing::Each(Not(HasSubstr("pepper"))));
}

}  // namespace
}  // namespace walpost

#include "tests/unit/config/config_files.h"
#include "tests/unit/config/documented_keys.h"
#include "walpost/config/keys.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ReviewTest : public ConfigFilesTest {
 protected:
  std::vector<std::string> Warnings(const std::string& lines) {
    const absl::StatusOr<std::vector<std::string>> warnings = ReviewUnreadKeys(Load(lines));
    EXPECT_EQ(warnings.status(), absl::OkStatus());
    return warnings.value_or(std::vector<std::string>());
  }
};

TEST_F(ReviewTest, SuggestsTheNearestKey) {
  EXPECT_THAT(Warnings("table.inclde.list=a"), ElementsAre(HasSubstr("`table.include.list`?")));
  EXPECT_THAT(Warnings("producer.linger.ms=1"),
              ElementsAre(HasSubstr("`producer.override.linger.ms`?")));
  EXPECT_THAT(Warnings("quite.foreign=1"),
              ElementsAre("`quite.foreign` is unknown here, and is ignored"));
  EXPECT_THAT(Warnings("transforms.gone.type=X"), ElementsAre(HasSubstr("does not list gone")));
  EXPECT_THAT(Warnings("hunter2=="), ElementsAre("a line with a key but no value is ignored"));
}

TEST_F(ReviewTest, IsQuietAboutValuesThatAskForNothing) {
  EXPECT_THAT(Warnings("tasks.max=1\nlsn.flush.mode=Connector\nsignal.data.collection=\n//=note\n"
                       "producer.override.acks=-1\ndecimal.handling.mode=precise"),
              IsEmpty());
  EXPECT_THAT(Warnings("max.batch.size=1\nproducer.override.acks=1"),
              ElementsAre("without effect in walpost: `max.batch.size`, `producer.override.acks`"));
}

TEST_F(ReviewTest, RefusesEveryRefusedKeyByName) {
  for (const KeyRule& rule : KeyRules()) {
    if (rule.support != KeySupport::kRefused || rule.key == "transaction.topic") continue;
    const std::string key(rule.key.substr(0, rule.key.find('*')));
    EXPECT_THAT(Fault(key + "=hunter2"),
                testing::AllOf(HasSubstr("`" + key + "`"), testing::Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(Fault("flush.lsn.source=false"), HasSubstr("manual is not supported"));
  EXPECT_THAT(Fault("database.sslhostnameverifier=a.Verifier"), HasSubstr("security setting"));
  UseWorker("producer.partitioner.class=com.example.Mine");
  EXPECT_THAT(Fault(""), HasSubstr("partitioner.class"));
}

TEST_F(ReviewTest, AKeyThatShapesRecordsIsNeverLeftUnread) {
  EXPECT_THAT(Fault("decimal.handling.mode=string"), HasSubstr("`decimal.handling.mode`"));
  EXPECT_THAT(Fault("column.mask.with.3.chars=a.b.c"), HasSubstr("`column.mask.with.3.chars`"));
}

TEST(KeyDocsTest, ListEachKeyUnderWhatWalpostDoesWithIt) {
  const std::pair<KeySupport, const char*> sections[] = {
      {KeySupport::kHonoured, "Honoured keys"},
      {KeySupport::kWithoutEffect, "Keys without effect"},
      {KeySupport::kRefused, "Refused keys"}};
  for (const auto& [support, heading] : sections) {
    std::set<std::string> documented;
    for (const std::string& row : DocumentedRows(heading)) {
      AddQuotedKeys(row.substr(0, row.find('|')), documented);
    }
    for (const KeyRule& rule : KeyRules()) {
      if (rule.support != support) continue;
      EXPECT_EQ(documented.erase(std::string(rule.key)), 1) << rule.key << " under " << heading;
    }
    EXPECT_THAT(documented, IsEmpty()) << heading;
  }
}

}  // namespace
}  // namespace walpost

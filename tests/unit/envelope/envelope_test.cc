#include "walpost/envelope/envelope.h"

#include <gmock/gmock.h>

#include "tests/unit/envelope/fixtures.h"

namespace walpost {
namespace {

bool AllShown(const std::string&) { return true; }

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

absl::StatusOr<std::unique_ptr<Envelope>> EnvelopeFor(Properties config) {
  Settings settings;
  settings.topic_prefix = "shop";
  settings.options = Options(std::move(config));
  return Envelope::Create(settings, "run");
}

class EnvelopeTest : public testing::Test {
 protected:
  void Configure(Properties config = {}) {
    events_.reset();
    envelope_ = EnvelopeFor(std::move(config)).value();
    events_ = envelope_->Bind(table_).value();
  }

  // One field of the only record, or the error.
  std::string Emitted(const std::vector<Cell>& after, int field = EnvelopeField::kAfter) {
    const Records records =
        events_->Emit({Operation::kUpdate, {}, false, after}, {.xid = 7}, arena_);
    if (!records.ok()) return std::string(records.status().message());
    EXPECT_EQ(records->size(), 1);
    return Show(records->front().value.items()[field]);
  }

  std::string Kept(const std::vector<Cell>& row) {
    std::string text;
    for (const KeptCell& cell : events_->Keep(row)) {
      absl::StrAppend(&text, cell.column, "=", cell.text.value_or("null"), ";");
    }
    return text;
  }

  Table table_{.schema = "public",
               .name = "t",
               .columns = {{"id", TypeCalled("text")},
                           {"amount", TypeCalled("numeric")},
                           {"note", TypeCalled("text")}},
               .key = {0}};
  std::vector<Cell> row_ = {Cell::Text("k1"), Cell::Text("5"), Cell::Text("secret")};
  std::vector<Cell> bad_row_ = {Cell::Text("k1"), Cell::Text("-Infinity"), Cell::Text("secret")};
  Arena arena_;
  std::unique_ptr<Envelope> envelope_;
  std::unique_ptr<TableEvents> events_;
};

TEST_F(EnvelopeTest, AFaultNamesTheColumnAndTheCureButNoValue) {
  Configure();
  EXPECT_THAT(Emitted(bad_row_),
              AllOf(HasSubstr("public.t.amount (numeric)"), HasSubstr("decimal.handling.mode"),
                    Not(HasSubstr("-Infinity")), Not(HasSubstr("secret"))));
}

TEST_F(EnvelopeTest, AFaultBecomesNullOnRequest) {
  Configure({{"event.converting.failure.handling.mode", "Warn"}});
  EXPECT_EQ(Emitted(bad_row_), "['k1' null 'secret']");
}

TEST_F(EnvelopeTest, ConvertsOnlyWhatIsDemanded) {
  Configure();
  ASSERT_TRUE(
      events_->Restrict({.key = false, .fields = 1 << EnvelopeField::kAfter, .columns = {{2}}})
          .ok());
  EXPECT_EQ(Emitted(bad_row_), "[null null 'secret']");
  EXPECT_EQ(Emitted(bad_row_, EnvelopeField::kSource), "null");
}

TEST_F(EnvelopeTest, AnUnchangedValueIsNeverNull) {
  Configure();
  EXPECT_EQ(Emitted({Cell::Text("k"), Cell::Null(), Cell::Unchanged()}),
            "['k' null '__debezium_unavailable_value']");
  EXPECT_THAT(Emitted({Cell::Text("k"), Cell::Unchanged(), Cell::Null()}),
              HasSubstr("REPLICA IDENTITY FULL"));
}

TEST_F(EnvelopeTest, ReportsHideExcludedAndMaskedValuesOfAnyType) {
  Configure({{"column.exclude.list", ".*note"}, {"column.mask.with.2.chars", ".*(id|amount)"}});
  EXPECT_EQ(Kept(row_), "id=**;amount=**;");
  EXPECT_EQ(events_->EventId({.after = row_}, "note", AllShown), "**");
}

TEST_F(EnvelopeTest, ReportsAreTruncatedAndLeaveOutUnchangedValues) {
  Configure({{"column.truncate.to.3.chars", ".*note"}});
  EXPECT_EQ(Kept({Cell::Null(), Cell::Unchanged(), Cell::Text("secret")}), "id=null;note=sec;");
}

TEST_F(EnvelopeTest, AnEventIsKnownByItsIdColumnOrElseItsKey) {
  Configure();
  EXPECT_EQ(events_->EventId({.after = row_}, "amount", AllShown), "5");
  EXPECT_EQ(events_->EventId({.before = row_}, "", AllShown), "k1");
  EXPECT_EQ(events_->EventId({Operation::kTruncate}, "id", AllShown), "");
}

TEST_F(EnvelopeTest, ARetractedEventIsNotCounted) {
  Configure({{"provide.transaction.metadata", "true"}});
  ASSERT_TRUE(envelope_->Begin({}, arena_).ok());
  EXPECT_EQ(Emitted(row_, EnvelopeField::kTransaction), "['7:0' 1 1]");
  EXPECT_EQ(Emitted(row_, EnvelopeField::kTransaction), "['7:0' 2 2]");
  envelope_->Retract();
  envelope_->Retract();
  EXPECT_EQ(Show(envelope_->Commit({.xid = 7}, arena_)->front().value),
            "['END' '7:0' 1 [['public.t' 1]] 0]");
}

TEST_F(EnvelopeTest, AdjustedNamesMayNotCollide) {
  table_.columns[1].name = "a b";
  table_.columns[2].name = "a-b";
  EXPECT_THAT(EnvelopeFor({{"field.name.adjustment.mode", "avro"}})
                  .value()
                  ->Bind(table_)
                  .status()
                  .ToString(),
              HasSubstr("a_b"));
}

TEST(EnvelopeConfigTest, AFaultNamesItsKey) {
  const Properties faults = {{"time.precision.mode", "exact"},
                             {"unavailable.value.placeholder", "hex:f"},
                             {"column.mask.with.many.chars", ".*"},
                             {"column.truncate.to.5.chars", "("},
                             {"message.key.columns", "public.t"},
                             {"topic.delimiter", "/"},
                             {"topic.naming.strategy", "com.example.Mine"}};
  for (const auto& fault : faults) {
    const absl::Status status = EnvelopeFor({fault}).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << fault.first;
    EXPECT_THAT(status.ToString(), HasSubstr(fault.first));
  }
}

TEST(EnvelopeConfigTest, AFaultNeverShowsASalt) {
  const Properties faults = {{"column.mask.hash.v2.SHA-7.with.salt.pepper", ".*"},
                             {"column.mask.hash.MD5.salt.pepper", ".*"},
                             {"column.mask.hash.MD5.with.salt.pepper", "("}};
  for (const auto& fault : faults) {
    EXPECT_THAT(EnvelopeFor({fault}).status().ToString(),
                AllOf(HasSubstr("column.mask.hash"), Not(HasSubstr("pepper"))));
  }
}

}  // namespace
}  // namespace walpost

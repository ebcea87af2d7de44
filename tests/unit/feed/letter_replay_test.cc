#include "walpost/feed/letter_replay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/engine/fake_clock.h"
#include "tests/unit/feed/fake_outbox_reader.h"
#include "tests/unit/feed/fake_scanner.h"
#include "walpost/engine/dead_letter.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A row becomes a record of its id and its payload.
constexpr char kPlainTable[] =
    "transforms=u,k,v t.u.type=ExtractNewRecordState t.u.delete.tombstone.handling.mode=tombstone "
    "t.k.type=ExtractField$Key t.k.field=id t.v.type=ExtractField$Value t.v.field=payload "
    "value.converter=StringConverter";
constexpr char kRoutedTable[] =
    "transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter "
    "value.converter=StringConverter";

class LetterReplayTest : public testing::Test, protected ReplayOutput {
 protected:
  void Configure(absl::string_view config) {
    settings_ = RigSettings(config);
    settings_.dead_letters.topic = "dead";
    rig_.emplace(settings_, table.table);
  }

  void AddLetter(Operation operation, const std::optional<FakeRow>& before,
                 const std::optional<FakeRow>& after) {
    const std::vector<Cell> old_cells = before ? FakeOutbox::CellsOf(*before) : std::vector<Cell>();
    const std::vector<Cell> new_cells = after ? FakeOutbox::CellsOf(*after) : std::vector<Cell>();
    const DeadLetter letter = {.event = {EventRef::InStream({1}, ++letters_), "id"},
                               .value = DescribeChange(table.table, *rig_.value().plan,
                                                       {operation, old_cells, false, new_cells},
                                                       PipelineRig::kProvenance)};
    ASSERT_TRUE(SplitDeadLetter(letter, settings_, 1 << 20, [&](const EncodedRecord& record) {
                  scanner_.Append(record, 0);
                  return absl::OkStatus();
                }).ok());
  }

  std::vector<std::string> Replay() {
    LetterReplay replay(settings_, clock_, *rig_.value().pipeline, reader_, scanner_, {table}, {});
    EXPECT_TRUE(replay.Pump(1, *this).ok());
    return std::exchange(sent_, {});
  }

  absl::Status Send(const std::string& /*id*/, const Output& records) override {
    if (!records.ok()) sent_.push_back(Show(records));
    for (const EncodedRecord& record : records.value_or(std::span<const EncodedRecord>()))
      sent_.push_back(absl::StrCat(record.key.value_or(""), "=", record.value.value_or("<null>")));
    return absl::OkStatus();
  }
  absl::Status Amend(const std::string& id, const Output& records) override {
    sent_.emplace_back("and");
    return Send(id, records);
  }
  absl::Status Confirm() override {
    on_confirm();
    return absl::OkStatus();
  }

  FakeOutbox outbox;
  OutboxTable table = FakeOutbox::Description();
  std::function<void()> on_confirm = [] {};

 private:
  FakeClock clock_;
  FakeOutboxReader reader_{outbox};
  FakeScanner scanner_;
  Settings settings_;
  std::optional<PipelineRig> rig_;
  uint64_t letters_ = 0;
  std::vector<std::string> sent_;
};

TEST_F(LetterReplayTest, AnOutboxEventIsSentAsItsLetterHasIt) {
  Configure(kRoutedTable);
  AddLetter(Operation::kInsert, {}, FakeRow{"a", "key", "as written"});
  outbox.Insert({{"a", "key", "changed"}});
  EXPECT_THAT(Replay(), ElementsAre("key=as written"));
}

TEST_F(LetterReplayTest, AnotherTablesRowIsSentAsItIsNowOrDeleted) {
  Configure(kPlainTable);
  AddLetter(Operation::kInsert, {}, FakeRow{"changed", "", "stale"});
  AddLetter(Operation::kInsert, {}, FakeRow{"gone", "", "stale"});
  AddLetter(Operation::kUpdate, FakeRow{"updated"}, FakeRow{"updated", "", "stale"});
  AddLetter(Operation::kDelete, FakeRow{"deleted"}, {});
  AddLetter(Operation::kDelete, FakeRow{"back"}, {});
  outbox.Insert({{"changed", "", "new"}, {"updated", "", "new"}, {"back", "", "new"}});
  EXPECT_THAT(Replay(), ElementsAre("changed=new", "gone=<null>", "updated=new", "deleted=<null>",
                                    "back=new"));
}

TEST_F(LetterReplayTest, AChangeOfKeyConcernsBothRows) {
  Configure(kPlainTable);
  AddLetter(Operation::kUpdate, FakeRow{"from"}, FakeRow{"to"});
  outbox.Insert({{"to", "", "new"}});
  EXPECT_THAT(Replay(), ElementsAre("from=<null>", "and", "to=new"));
}

TEST_F(LetterReplayTest, ARowThatChangesWhileItIsSentIsSentAgain) {
  Configure(kPlainTable);
  AddLetter(Operation::kInsert, {}, FakeRow{"a"});
  outbox.Insert({{"a", "", "first"}});
  on_confirm = [&] { outbox.Row("a").payload = "second"; };
  EXPECT_THAT(Replay(), ElementsAre("a=first", "and", "a=second"));

  on_confirm = [&] { outbox.Row("a").payload += "."; };
  EXPECT_THAT(Replay().back(), HasSubstr("keeps changing"));
}

TEST_F(LetterReplayTest, WhatCannotBeMadeCurrentIsNotSent) {
  table.table.key.clear();
  Configure("");
  AddLetter(Operation::kTruncate, {}, {});
  AddLetter(Operation::kDelete, FakeRow{"a"}, {});
  AddLetter(Operation::kInsert, {}, FakeRow{"a", "", "stale"});
  AddLetter(Operation::kInsert, {}, FakeRow{"b", "", "same"});
  outbox.Insert({{"a", "", "new"}, {"b", "", "same"}});
  EXPECT_THAT(Replay(), ElementsAre(HasSubstr("error: a truncate"), HasSubstr("has no key"),
                                    HasSubstr("changed or gone"), HasSubstr("\"same\"")));
}

}  // namespace
}  // namespace walpost

// What release 0.1.0 stored opens whole.
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "walpost/base/json_reader.h"
#include "walpost/config/text_file.h"
#include "walpost/engine/dead_letter_reader.h"
#include "walpost/position/position.h"

namespace walpost {
namespace {

const std::filesystem::path kStored = WALPOST_SOURCE_DIR "/tests/stored/0.1.0";

std::vector<JournalEntry> StoredEntries(const std::string& name) {
  std::vector<JournalEntry> entries;
  const std::string text = ReadTextFile(kStored / (name + ".tsv")).value();
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(line, '\t');
    entries.push_back({entry.first, entry.second});
  }
  return entries;
}

Journal StoredJournal(const std::string& name) {
  Journal journal;
  for (const JournalEntry& entry : StoredEntries(name))
    EXPECT_EQ(journal.Add(entry.key, entry.value), absl::OkStatus()) << name;
  return journal;
}

Position StoredPosition(const std::string& name) {
  return StoredJournal(name).position.value_or(Position{.generation = 0});
}

// Such a member may be left out, since it is read back as the same.
bool IsBlank(const JsonValue& value) {
  return (value.text.empty() || value.text == "0") && absl::c_all_of(value.children, IsBlank);
}

// The paths of the values in `stored` that `written` lacks or has otherwise.
std::string Lost(const JsonValue& stored, const JsonValue* written, const std::string& path = "") {
  if (path == "/version" || (written == nullptr && IsBlank(stored))) return "";
  if (written == nullptr || written->kind != stored.kind || written->text != stored.text)
    return path + " ";
  std::string lost;
  for (size_t i = 0; i < stored.children.size(); ++i) {
    const JsonValue& child = stored.children[i];
    const JsonValue* item = i < written->children.size() ? &written->children[i] : nullptr;
    lost +=
        Lost(child, child.name.empty() ? item : written->Find(child.name), path + "/" + child.name);
  }
  return lost;
}

std::string Lost(const JournalEntry& stored, const JournalEntry& written) {
  const JsonValue value = ParseJson(written.value).value();
  return (stored.key == written.key ? "" : "key ") + Lost(ParseJson(stored.value).value(), &value);
}

TEST(StoredJournalTest, EveryMemberOfEveryRecordSurvivesReadingAndWriting) {
  int records = 0;
  for (const auto& entry : std::filesystem::directory_iterator(kStored)) {
    const std::filesystem::path& file = entry.path();
    if (file.extension() != ".tsv") continue;
    const Journal journal = StoredJournal(file.stem());
    std::vector<JournalEntry> written;
    if (journal.position) written.push_back(PositionEntry(*journal.position));
    if (journal.held) written.push_back(HeldEntry(*journal.held));
    for (const HeldEvent& consent : journal.consents) written.push_back(ConsentEntry(consent));
    if (journal.gap) written.push_back(GapEntry(*journal.gap));
    const std::vector<JournalEntry> stored = StoredEntries(file.stem());
    ASSERT_EQ(written.size(), stored.size()) << file;
    for (size_t i = 0; i < stored.size(); ++i, ++records)
      EXPECT_EQ(Lost(stored[i], written[i]), "") << file;
  }
  EXPECT_EQ(records, 15);
}

TEST(StoredJournalTest, ALostMemberWouldBeSeen) {
  Position position = StoredPosition("accepted_gap");
  position.unsent_until_us = 0;
  position.publication.tables[1].membership = 0;
  EXPECT_EQ(Lost(StoredEntries("accepted_gap")[0], PositionEntry(position)),
            "/unsent_until_us /publication/tables//membership ");
}

TEST(StoredJournalTest, EachPositionMeansWhatItMeant) {
  EXPECT_FALSE(StoredPosition("before_the_slot").cursor.lsn);
  EXPECT_TRUE(StoredPosition("before_the_slot").owes_snapshot());
  EXPECT_TRUE(StoredPosition("snapshot_pending").owes_snapshot());
  EXPECT_TRUE(StoredPosition("late_table").owes_snapshot());
  EXPECT_THAT(StoredPosition("late_table").snapshot_tables,
              testing::ElementsAre("public.outbox_late"));
  EXPECT_FALSE(StoredPosition("streaming").owes_snapshot());
  EXPECT_EQ(StoredPosition("streaming").cursor.lsn.ToString(), "0/192DA38");
  EXPECT_TRUE(StoredPosition("retired").retired);
  EXPECT_TRUE(StoredPosition("polled").polled);
  EXPECT_EQ(StoredPosition("accepted_gap").unsent_until_us, 1798898023734416);

  const Cursor inside = StoredPosition("inside_a_transaction").cursor;
  EXPECT_TRUE(inside.HasPassed(EventRef::InStream(Lsn{0x192DCB0}, 2)));
  EXPECT_FALSE(inside.HasPassed(EventRef::InStream(Lsn{0x192DCB0}, 3)));
}

TEST(StoredJournalTest, AConsentStillPassesItsEvent) {
  const HeldEvent held = StoredJournal("held").held.value_or(HeldEvent{});
  EXPECT_EQ(held.event.ToString(), "0/192DCB0#3");
  EXPECT_FALSE(StoredJournal("held").HasConsent(held));
  EXPECT_TRUE(StoredJournal("consent").HasConsent(held));
}

StoredLetter JoinedLetter(const std::string& name, size_t parts) {
  const JsonValue records = ParseJson(ReadTextFile(kStored / name).value()).value();
  EXPECT_EQ(records.children.size(), parts);
  LetterJoiner joiner;
  std::optional<std::string> json;
  for (const JsonValue& record : records.children) {
    EXPECT_EQ(json, std::nullopt);
    std::vector<EncodedHeader> headers;
    for (const JsonValue& header : record.Find("headers")->children)
      headers.push_back({header.name, header.text});
    json = joiner.Add(
        {.key = record.Find("key")->text, .value = record.Find("value")->text, .headers = headers});
  }
  return StoredLetter::Parse(json.value_or("")).value();
}

TEST(StoredLetterTest, OpensWhole) {
  const StoredLetter letter = JoinedLetter("dead_letter.json", 1);
  EXPECT_EQ(letter.operation, Operation::kInsert);
  EXPECT_EQ(letter.table, "public.outbox");
  EXPECT_EQ(letter.provenance.lsn.ToString(), "0/192DBD8");
  EXPECT_EQ(letter.provenance.xid, 735);
  EXPECT_EQ(letter.provenance.commit_time_us, 1798898019025911);
  std::vector<std::string> cells;
  cells.reserve(letter.after.size());
  for (const KeptCell& cell : letter.after)
    cells.push_back(cell.column + "=" + cell.text.value_or("NULL"));
  EXPECT_THAT(cells, testing::ElementsAre("id=00000000-0000-0000-0000-000000000009",
                                          "aggregatetype=not a topic!", "aggregateid=key-9",
                                          "type=Created", R"(payload={"n": 9, "padding": ""})",
                                          "created_at=2027-01-02 13:53:39.018493+00"));
}

TEST(StoredLetterTest, OpensFromItsParts) {
  const StoredLetter letter = JoinedLetter("dead_letter_in_parts.json", 2);
  ASSERT_EQ(letter.after.size(), 6);
  EXPECT_EQ(letter.after[4].text, R"({"n": 10, "padding": ")" + std::string(3000, 'x') + "\"}");
}

}  // namespace
}  // namespace walpost

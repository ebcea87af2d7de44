#include "walpost/relay/survey.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/debezium_offset.h"

namespace walpost {
namespace {

// Far more than a deposed relay or a person can add after the newest position.
constexpr int64_t kJournalTail = 128;

absl::StatusOr<std::optional<DebeziumOffset>> FindDebeziumOffset(const Parts& parts) {
  const DebeziumOffsetSettings& store = parts.settings.debezium_offsets;
  if (store.topic.empty()) {
    return store.file.empty() ? std::optional<DebeziumOffset>()
                              : ReadDebeziumOffsetFile(parts.settings);
  }
  std::map<std::string, std::string> offsets;
  const absl::Status status =
      parts.sink.Read(store.topic, /*tail=*/0, [&](absl::string_view key, NullableBytes value) {
        if (!IsDebeziumOffsetKey(key, parts.settings)) return absl::OkStatus();
        if (value) {
          offsets[std::string(key)] = std::string(*value);
        } else {
          offsets.erase(std::string(key));
        }
        return absl::OkStatus();
      });
  if (!absl::IsNotFound(status)) RETURN_IF_ERROR(Annotate(status, "cannot read Debezium's offset"));
  if (offsets.size() != 1) return std::nullopt;
  return ParseDebeziumOffset(offsets.begin()->second);
}

absl::StatusOr<bool> HasRowsToSnapshot(const Parts& parts) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Snapshot> snapshot, parts.source.OpenSnapshot("", {}));
  ASSIGN_OR_RETURN(const std::optional<SnapshotRow> row, snapshot->Next());
  return row.has_value();
}

void FollowOffset(const Slot& slot, const DebeziumOffset& offset, StartupState& survey) {
  survey.start = StartupState::Start::kTakeover;
  survey.position.cursor = Cursor::At(std::max(slot.confirmed, offset.commit_lsn));
  if (offset.snapshot_finished) survey.position.snapshot_pending = false;
  if (offset.commit_lsn <= survey.server.wal_end) return;
  survey.gap = Gap{Gap::Kind::kRestore,
                   absl::StrCat("the database was restored: Debezium's offset ",
                                offset.commit_lsn.ToString(), " is beyond the end of its WAL"),
                   "Resuming from that offset would skip new events"};
}

// A connector that has no position yet: new, or Debezium's until now.
absl::Status SurveyFirstStart(const Parts& parts, StartupState& survey) {
  const Settings& settings = parts.settings;
  Position& position = survey.position;
  position.slot = settings.database.slot_name;
  position.snapshot_pending = settings.snapshot.mode != SnapshotMode::kNoData;
  std::optional<DebeziumOffset> offset;
  if (survey.journal.position) {
    position.generation = survey.journal.position->generation + 1;
    position.polled = survey.journal.position->polled;
    position.snapshot_pending |= position.polled;
  } else {
    ASSIGN_OR_RETURN(offset, FindDebeziumOffset(parts));
  }
  if (!position.snapshot_pending) position.unsent_until_us = parts.clock.WallTimeUs();
  const std::string name = absl::StrCat("the replication slot \"", position.slot, "\"");
  if (!survey.slot) {
    if (!offset || !offset->snapshot_finished || settings.database.drop_slot_on_stop)
      return absl::OkStatus();
    survey.gap = Gap{
        Gap::Kind::kSlotMissing,
        absl::StrCat("Debezium has an offset for this connector, but ", name, " is missing"),
        absl::StrCat("Events committed since ", offset->commit_lsn.ToString(), " may be missing")};
    return absl::OkStatus();
  }
  survey.start = StartupState::Start::kTakeover;
  position.cursor = Cursor::At(survey.slot->confirmed);
  survey.gap = FindSlotGap(position, survey.slot);
  if (survey.gap) return absl::OkStatus();
  if (offset) {
    FollowOffset(*survey.slot, *offset, survey);
  } else if (settings.snapshot.mode == SnapshotMode::kInitial && !position.polled) {
    ASSIGN_OR_RETURN(const bool has_rows, HasRowsToSnapshot(parts));
    position.snapshot_pending = false;
    if (!has_rows) return absl::OkStatus();
    survey.gap = Gap{
        Gap::Kind::kTakeover,
        absl::StrCat(
            name, " exists, but no stored position says whether its first snapshot was finished"),
        "If it was, a snapshot would send old events again; if not, they would be missing. Pass "
        "--worker with Connect's "
        "worker file to use Debezium's offset, or choose: `walpost recover --accept-gap` (or "
        "snapshot.mode=no_data) "
        "streams on from the slot, and `walpost recover --snapshot` sends the table's rows first"};
  }
  return absl::OkStatus();
}

absl::Status SurveyResumption(const Parts& parts, StartupState& survey) {
  survey.start = StartupState::Start::kResume;
  Position& position = survey.position;
  if (position.slot != parts.settings.database.slot_name) {
    survey.gap = Gap{Gap::Kind::kOtherDatabase,
                     absl::StrCat("the stored position is for the slot \"", position.slot, "\""),
                     "Events that it still holds may be missing. If these are two connectors, give "
                     "each its own walpost.position.topic"};
  }
  if (!survey.gap) survey.gap = FindServerGap(position, survey.server);
  if (!survey.gap) survey.gap = FindSlotGap(position, survey.slot);
  if (survey.gap && survey.gap->kind == Gap::Kind::kSlotAhead && survey.slot) {
    // Debezium may have had the slot in between. Then its offset accounts for the distance.
    ASSIGN_OR_RETURN(const std::optional<DebeziumOffset> offset, FindDebeziumOffset(parts));
    if (offset && offset->commit_lsn >= survey.slot->confirmed) {
      survey.gap.reset();
      FollowOffset(*survey.slot, *offset, survey);
    }
  }
  if (!survey.gap) survey.gap = FindPublicationGap(position, survey.publication);
  // The last run ended between creating the slot and storing its position.
  if (!position.cursor.lsn && survey.slot) position.cursor = Cursor::At(survey.slot->confirmed);
  return absl::OkStatus();
}

std::string NeededOperations(const Parts& parts) {
  const SkippedOperations& skipped = parts.settings.skipped;
  if (parts.pipeline.NeedsOnlyInserts()) return "c";
  return absl::StrCat(skipped.inserts ? "" : "c", skipped.updates ? "" : "u",
                      skipped.deletes ? "" : "d", skipped.truncates ? "" : "t");
}

std::string DescribeFilter(const TableFilter& filter) {
  std::string text;
  for (const std::vector<Regex>* list : {&filter.schemas.include, &filter.schemas.exclude,
                                         &filter.tables.include, &filter.tables.exclude}) {
    for (const Regex& regex : *list) absl::StrAppend(&text, regex.pattern(), ",");
    text += ';';
  }
  return text;
}

}  // namespace

absl::StatusOr<Journal> ReadJournal(const Settings& settings, Sink& sink) {
  Journal journal;
  for (const int64_t tail : {kJournalTail, kJournalTail * kJournalTail, int64_t{0}}) {
    journal = {};
    const absl::Status status = sink.Read(
        settings.kafka.position_topic, tail, [&](absl::string_view key, NullableBytes value) {
          return value ? journal.Add(key, *value) : absl::OkStatus();
        });
    if (absl::IsNotFound(status)) break;
    RETURN_IF_ERROR(Annotate(status, "cannot read the position"));
    if (journal.position) break;
  }
  return journal;
}

absl::StatusOr<StartupState> ReadStartupState(const Parts& parts) {
  // The slot trails the position, which trails the WAL. Read in that order, a relay that moves on
  // in between cannot look like a gap.
  StartupState survey;
  ASSIGN_OR_RETURN(survey.slot, parts.source.FindSlot());
  ASSIGN_OR_RETURN(survey.journal, ReadJournal(parts.settings, parts.sink));
  if (!survey.slot) {
    ASSIGN_OR_RETURN(const std::optional<Slot> late, parts.source.FindSlot());
    if (late) return absl::AlreadyExistsError("another relay has just created the slot");
  }
  ASSIGN_OR_RETURN(survey.server, parts.source.Identify());
  ASSIGN_OR_RETURN(survey.publication, parts.source.ReadPublication(/*may_be_cached=*/false));
  if (survey.journal.position && !survey.journal.position->retired) {
    survey.position = *survey.journal.position;
    RETURN_IF_ERROR(SurveyResumption(parts, survey));
  } else {
    RETURN_IF_ERROR(SurveyFirstStart(parts, survey));
  }
  if (!survey.gap && survey.slot && survey.publication.oid == 0) {
    survey.gap = Gap{
        Gap::Kind::kSlotUnreadable,
        absl::StrCat("the replication slot \"", survey.position.slot,
                     "\" exists, but the publication \"", survey.publication.name, "\" does not"),
        "Check publication.name. A publication created now would come too late for the events that "
        "the slot holds"};
  }
  return survey;
}

absl::Status NoteGap(const Parts& parts, const Position& position, const absl::Status& status,
                     bool unreadable) {
  if (!absl::IsDataLoss(status)) return status;
  const GapNote note = {position.generation, unreadable, std::string(status.message())};
  // Without the note the gap could not be recovered from, so find it again rather than stop.
  if (const absl::Status written = parts.sink.Write(GapEntry(note)); !written.ok()) {
    return absl::UnavailableError(absl::StrCat(note.cause, "; ", written.message()));
  }
  return GapOf(note).ToStatus();
}

absl::Status CheckStream(const Parts& parts, const Position& position) {
  return NoteGap(parts, position, parts.source.CheckStream(), /*unreadable=*/true);
}

void Adopt(const Parts& parts, const Server& server, const Publication& publication,
           Position& position) {
  position.system_id = server.system_id;
  position.database = server.database;
  position.slot = parts.settings.database.slot_name;
  position.timeline = server.timeline;
  position.timeline_start = server.timeline_start();

  PublicationRecord record = {.name = publication.name,
                              .oid = publication.oid,
                              .filter = DescribeFilter(parts.settings.capture)};
  for (const char operation : NeededOperations(parts)) {
    if (absl::StrContains(publication.operations, operation)) record.operations += operation;
  }
  std::map<std::string, uint32_t> tables;
  // A dropped table is remembered: if it is created again, it is outside the publication.
  if (record.filter == position.publication.filter && record.oid == position.publication.oid) {
    for (const PublishedTable& table : position.publication.tables) {
      if (table.membership != 0) tables[table.name] = table.membership;
    }
  }
  for (const CapturedTable& table : publication.tables) {
    if (table.published) {
      tables[table.name] = table.membership;
    } else {
      tables.erase(table.name);
    }
  }
  for (const auto& [name, membership] : tables) record.tables.push_back({name, membership});
  position.publication = std::move(record);
}

}  // namespace walpost

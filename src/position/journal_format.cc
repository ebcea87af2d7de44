#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/position/position.h"
#include "walpost/position/record_format.h"

namespace walpost {
namespace {

constexpr char kPositionKey[] = "position";
constexpr char kHeldKey[] = "held";
constexpr char kGapKey[] = "gap";
constexpr char kRequestKey[] = "backfill";
constexpr char kPauseKey[] = "pause";
constexpr char kConsentKeyPrefix[] = "skip ";

}  // namespace

template <typename Format>
void Members(Format& format, Witness& witness) {
  format("commit_lsn", witness.commit_lsn);
  format("xid", witness.xid);
  format("commit_time_us", witness.commit_time_us);
}

template <typename Format>
void Members(Format& format, PublishedTable& table) {
  format("name", table.name);
  format("membership", table.membership);
}

template <typename Format>
void Members(Format& format, PublicationRecord& publication) {
  format("name", publication.name);
  format("oid", publication.oid);
  format("operations", publication.operations);
  format("filter", publication.filter);
  format("tables", publication.tables);
}

template <typename Format>
void Members(Format& format, TableProgress& table) {
  format("oid", table.oid);
  format.Optional("boundary", table.boundary);
  format.Optional("second_part", table.second_part);
  format.Optional("order", table.scan.order);
  format.Optional("after", table.scan.after);
  format.Optional("last", table.scan.last);
  format.Optional("rows", table.rows);
}

template <typename Format>
void Members(Format& format, RowChoice& choice) {
  format("oid", choice.oid);
  format("sql", choice.sql);
}

template <typename Format>
void Members(Format& format, SnapshotJob& job) {
  format("kind", job.kind);
  format.Optional("id", job.id);
  format.Optional("tables", job.tables);
  format.Optional("started", job.started);
  format.Optional("choices", job.choices);
  format.Optional("surrogate_key", job.surrogate_key);
  format.Optional("boundary", job.boundary);
  format.Optional("since", job.since);
  format.Optional("of_all_tables", job.of_all_tables);
  format.Optional("paused", job.paused);
  format.Optional("rows_per_second", job.rows_per_second);
  format.Optional("start_us", job.start_us);
  format.Optional("table_count", job.table_count);
  format.Optional("estimated_rows", job.estimated_rows);
  format.Optional("rows", job.rows);
  format.Optional("error", job.error);
  format.Optional("cancelled", job.cancelled);
}

template <typename Format>
void Members(Format& format, Snapshots& snapshots) {
  format.Optional("jobs", snapshots.jobs);
  format.Optional("ended", snapshots.ended);
  format.Optional("last_request", snapshots.last_request);
  format.Optional("never_sent", snapshots.never_sent);
  format("signal_offset", snapshots.signal_offset);
}

template <typename Format>
void Members(Format& format, BackfillRequest& request) {
  format("number", request.number);
  format("action", request.action);
  format("job", request.job);
}

template <typename Format>
void Members(Format& format, Position& position) {
  format("generation", position.generation);
  format("retired", position.retired);
  format("system_id", position.system_id);
  format("database", position.database);
  format("slot", position.slot);
  format("timeline", position.timeline);
  format("timeline_start", position.timeline_start);
  format("lsn", position.cursor.lsn);
  format("last_transaction", position.cursor.last);
  format("changes_done", position.cursor.changes_done);
  format("snapshot_pending", position.snapshot_due);
  format("snapshot_tables", position.snapshot_tables);
  format.Optional("snapshot_oids", position.snapshot_oids);
  format.Optional("snapshots", position.snapshots);
  format.Optional("polled", position.polled);
  format.Optional("unsent_until_us", position.unsent_until_us);
  format.Optional("catalog", position.catalog_digest);
  format.Optional("publication", position.publication);
}

template <typename Format>
void Members(Format& format, HeldEvent& held) {
  format("commit_lsn", held.event.commit_lsn);
  format("number", held.event.number);
  format("id", held.id);
  format("cause", held.cause);
  format.Optional("table", held.table);
  format.Optional("choices", held.choices);
  format.Optional("send_as", held.send_as);
}

template <typename Format>
void Members(Format& format, GapNote& note) {
  format("generation", note.generation);
  format("unreadable", note.unreadable);
  format("cause", note.cause);
  format.Optional("binding", note.binding);
  format.Optional("tables", note.tables.names);
  format.Optional("oids", note.tables.oids);
}

template <typename Format>
void Members(Format& format, PauseNote& note) {
  format("paused", note.paused);
  format.Optional("stopped", note.stopped);
}

absl::StatusOr<JsonValue> RecordReader::Parse(absl::string_view text) {
  absl::StatusOr<JsonValue> json = ParseJson(text);
  const JsonValue* member = json.ok() ? json->Find("version") : nullptr;
  const std::optional<uint32_t> version = member ? member->Integer<uint32_t>() : std::nullopt;
  if (!version) return Foreign();
  if (*version <= kJournalVersion) return json;
  return absl::DataLossError(absl::StrCat("the position topic holds a record of format version ",
                                          *version, ", and this walpost reads up to ",
                                          kJournalVersion, "; upgrade walpost"));
}

absl::Status RecordReader::Foreign() {
  return absl::DataLossError(
      "the position topic holds a record that walpost did not write; set walpost.position.topic to "
      "a topic that nothing else uses");
}

JournalEntry PositionEntry(const Position& position) {
  return {kPositionKey, RecordWriter::Write(position)};
}

JournalEntry HeldEntry(const HeldEvent& held) { return {kHeldKey, RecordWriter::Write(held)}; }

JournalEntry ConsentEntry(const HeldEvent& held) {
  return {kConsentKeyPrefix + held.event.ToString(), RecordWriter::Write(held)};
}

JournalEntry GapEntry(const GapNote& note) { return {kGapKey, RecordWriter::Write(note)}; }

JournalEntry RequestEntry(const BackfillRequest& request) {
  return {kRequestKey, RecordWriter::Write(request)};
}

JournalEntry PauseEntry(const PauseNote& note) { return {kPauseKey, RecordWriter::Write(note)}; }

absl::Status Journal::Add(absl::string_view key, absl::string_view value) {
  if (key == kCatalogKey || absl::StartsWith(key, kTableKeyPrefix)) return absl::OkStatus();
  if (key == kHeldKey) return RecordReader::Read(value, held.emplace());
  if (key == kGapKey) return RecordReader::Read(value, gap.emplace());
  if (key == kPauseKey) return RecordReader::Read(value, pause.emplace());
  if (key == kRequestKey) return RecordReader::Read(value, requests.emplace_back());
  if (absl::StartsWith(key, kConsentKeyPrefix))
    return RecordReader::Read(value, consents.emplace_back());
  // A key that a later release has added is read too, so that the error names its version.
  Position read;
  RETURN_IF_ERROR(RecordReader::Read(value, read));
  if (key != kPositionKey) return RecordReader::Foreign();
  if (!position || read.Supersedes(*position)) position = std::move(read);
  return absl::OkStatus();
}

}  // namespace walpost

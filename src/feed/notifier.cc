#include "walpost/feed/notifier.h"

#include <algorithm>
#include <random>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/feed/snapshot_plan.h"

namespace walpost {
namespace {

constexpr char kCollections[] = "data_collections";
constexpr char kLastKey[] = "last_processed_key";
constexpr char kMaximumKey[] = "maximum_key";

const char* StatusOfScan(SnapshotStep::TableOutcome outcome, bool incremental) {
  switch (outcome) {
    case SnapshotStep::TableOutcome::kSent:
      return "SUCCEEDED";
    case SnapshotStep::TableOutcome::kEmpty:
      return incremental ? "EMPTY" : "SUCCEEDED";
    case SnapshotStep::TableOutcome::kNoKey:
      return "NO_PRIMARY_KEY";
    case SnapshotStep::TableOutcome::kGone:
      return incremental ? "UNKNOWN_SCHEMA" : "SQL_EXCEPTION";
    case SnapshotStep::TableOutcome::kFailed:
      break;
  }
  return "SQL_EXCEPTION";
}

std::map<std::string, std::string> ScanData(const std::string& table, int64_t rows,
                                            const char* status, std::string collections) {
  return {{kCollections, std::move(collections)},
          {"scanned_collection", table},
          {"total_rows_scanned", absl::StrCat(rows)},
          {"status", status}};
}

// The reader orders equal surrogate keys by further columns, which Debezium does not show.
std::string KeyText(const SnapshotStep& step, std::vector<std::string> values) {
  if (step.key_is_hidden) return "<hidden>";
  if (values.empty() || step.survey.last.empty()) return "<null>";
  values.resize(step.job->surrogate_key.empty() ? step.survey.last.size() : 1);
  for (std::string& value : values) absl::CUnescape(std::string(value), &value);
  return ValidUtf8(absl::StrJoin(values, ","));
}

// Rows may have come to match the filter since they were counted.
int64_t TotalRows(const SnapshotStep& step) {
  return std::max(step.survey.rows, step.progress->rows);
}

}  // namespace

absl::Status Notifier::Observe(const SnapshotStep& step) {
  // Debezium has no counterpart of this kind, and it must not be taken for the first snapshot.
  if (step.job->kind == SnapshotJob::Kind::kNewTable) return absl::OkStatus();
  // Records of different topics may overtake each other, and whoever hears that a table is done
  // will expect its rows to be there.
  if (step.kind == SnapshotStep::Kind::kTableDone) RETURN_IF_ERROR(context_.session.window.Drain());
  step.job->is_incremental() ? NoteIncremental(step) : NoteInitial(step);
  return Send();
}

void Notifier::NoteInitial(const SnapshotStep& step) {
  const SnapshotJob& job = *step.job;
  const auto [entry, is_new] = tables_.try_emplace({job.kind, job.id});
  std::string& tables = entry->second;
  if (is_new) tables = NamesOf(job.TablesLeft());
  // Debezium lists the signal table in some places, though it does not read it.
  std::string listed = tables;
  for (const Inventory::Captured& captured : context_.keeper.inventory().captured()) {
    const TableName& name = captured.reported;
    if (job.of_all_tables && context_.settings.capture.IsSignalTable(name.schema, name.name))
      absl::StrAppend(&listed, listed.empty() ? "" : ",", name.QualifiedName());
  }
  switch (step.kind) {
    case SnapshotStep::Kind::kStarted:
      Note(nullptr, "STARTED");
      return Note(nullptr, "DATA_COLLECTIONS_RESOLVED", {{kCollections, listed}});
    case SnapshotStep::Kind::kTableStarted:
      return Note(nullptr, "IN_PROGRESS",
                  {{kCollections, tables}, {"current_collection_in_progress", step.table}});
    case SnapshotStep::Kind::kChunkSent:
      return;
    case SnapshotStep::Kind::kTableDone:
      return Note(nullptr, "TABLE_SCAN_COMPLETED",
                  ScanData(step.table, step.progress->rows,
                           StatusOfScan(step.outcome, /*incremental=*/false), listed));
    case SnapshotStep::Kind::kCompleted:
      tables_.erase(entry);
      return Note(nullptr, "COMPLETED");
  }
}

void Notifier::NoteIncremental(const SnapshotStep& step) {
  const SnapshotJob& job = *step.job;
  switch (step.kind) {
    case SnapshotStep::Kind::kStarted:
      if (job.kind == SnapshotJob::Kind::kIncremental) return;  // NoteQueued() has said so.
      Note(&job.id, "STARTED", {{kCollections, NamesOf(job.tables)}});
      return Note(&job.id, "DATA_COLLECTIONS_RESOLVED", {{kCollections, NamesOf(job.tables)}});
    case SnapshotStep::Kind::kTableStarted:
      return;
    case SnapshotStep::Kind::kChunkSent:
      return NoteChunk(step, step.progress->scan.after);
    case SnapshotStep::Kind::kTableDone: {
      const int64_t rows = step.progress->rows;
      Data data = ScanData(step.table, rows, StatusOfScan(step.outcome, /*incremental=*/true),
                           NamesOf(job.TablesLeft()));
      if (step.outcome == SnapshotStep::TableOutcome::kSent) {
        if (rows % DebeziumChunkRows(context_.settings) != 0) NoteChunk(step, step.survey.last);
        data["total_rows"] = absl::StrCat(rows);
      }
      return Note(&job.id, "TABLE_SCAN_COMPLETED", std::move(data));
    }
    case SnapshotStep::Kind::kCompleted:
      return Note(&job.id, "COMPLETED");
  }
}

void Notifier::NoteChunk(const SnapshotStep& step, const std::vector<std::string>& last_key) {
  const int64_t size = DebeziumChunkRows(context_.settings);
  const auto chunks = [size](int64_t rows) { return absl::StrCat((rows + size - 1) / size); };
  Note(&step.job->id, "IN_PROGRESS",
       {{kCollections, NamesOf(step.job->TablesLeft())},
        {"current_collection_in_progress", step.table},
        {kLastKey, KeyText(step, last_key)},
        {kMaximumKey, KeyText(step, step.survey.last)},
        {"chunk_index", chunks(step.progress->rows)},
        {"total_chunks", chunks(TotalRows(step))},
        {"total_rows", absl::StrCat(TotalRows(step))}});
}

// A job has only tables that exist, so the others are reported at once.
void Notifier::NoteQueued(const SignalledJob& planned) {
  const std::string* id = &planned.job.id;
  std::vector<std::string> left = planned.requested;
  for (const char* type : {"STARTED", "DATA_COLLECTIONS_RESOLVED"})
    Note(id, type, {{kCollections, absl::StrJoin(left, ",")}});
  for (const std::string& name : planned.unknown) {
    Note(id, "TABLE_SCAN_COMPLETED", ScanData(name, 0, "UNKNOWN_SCHEMA", absl::StrJoin(left, ",")));
    std::erase(left, name);
  }
  if (planned.job.tables.empty()) Note(id, "COMPLETED");
}

void Notifier::NoteChange(Signal::Action action, const JobChange& change) {
  Note(&change.id,
       action == Signal::Action::kStop    ? "ABORTED"
       : action == Signal::Action::kPause ? "PAUSED"
                                          : "RESUMED",
       {{kCollections, NamesOf(change.tables)}});
}

void Notifier::Note(const std::string* id, std::string type, Data data) {
  if (!context_.settings.signals.notifies()) return;
  data["connector_name"] = context_.settings.topic_prefix;
  noted_.push_back({id != nullptr && !id->empty() ? *id : NewId(), std::move(type),
                    id != nullptr ? "Incremental Snapshot" : "Initial Snapshot", std::move(data),
                    context_.clock.WallTimeUs() / 1000});
}

absl::Status Notifier::Send() {
  const SignalSettings& settings = context_.settings.signals;
  for (const Notification& notification : std::exchange(noted_, {})) {
    if (settings.logs_notifications) {
      Json::Members fields = {{"id", notification.id}};
      for (const auto& [name, value] : notification.data) {
        if (name != kLastKey && name != kMaximumKey) fields.emplace_back(name, value);
      }
      Log(LogLevel::kInfo,
          absl::StrCat("notification: ", notification.aggregate_type, " ", notification.type),
          fields);
    }
    if (!settings.notification_topic.empty())
      RETURN_IF_ERROR(context_.session.dispatcher.SendNotification(notification));
  }
  return absl::OkStatus();
}

std::string Notifier::NamesOf(const std::vector<uint32_t>& oids) const {
  std::vector<std::string> names;
  for (const uint32_t oid : oids) {
    if (const Inventory::Captured* captured = context_.keeper.inventory().FindCaptured(oid))
      names.push_back(captured->reported.QualifiedName());
  }
  return absl::StrJoin(names, ",");
}

// A version 4 UUID. It is seeded from the clock, so that a simulation repeats exactly.
std::string Notifier::NewId() {
  std::mt19937_64 random(StableHash(absl::StrCat(context_.settings.topic_prefix, " ",
                                                 context_.clock.WallTimeUs(), " ", ++ids_made_)));
  const uint64_t high = random();
  const uint64_t low = random();
  return absl::StrFormat("%08x-%04x-4%03x-%04x-%012x", high >> 32, high >> 16 & 0xffff,
                         high & 0xfff, 0x8000 | low >> 50, low & 0xffff'ffff'ffff);
}

}  // namespace walpost

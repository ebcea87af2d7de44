#include "walpost/relay/snapshotter.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/relay/relations.h"

namespace walpost {
namespace {

constexpr int64_t kRowsBetweenPolls = 256;
constexpr absl::Duration kProgressInterval = absl::Seconds(5);

// Folds the table's name and the row's key, or the whole row if there is no key.
template <typename Hash>
uint64_t HashRow(const Table& table, std::span<const Cell> row, Hash hash) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  uint64_t state = hash(table.schema) * kOddMultiplier + hash(table.name);
  const auto add = [&](const Cell& cell) {
    state = state * kOddMultiplier + hash(cell.text) + static_cast<uint64_t>(cell.state);
  };
  for (const int column : table.key) add(row[column]);
  for (size_t i = 0; table.key.empty() && i < row.size(); ++i) {
    if (!table.columns[i].generated) add(row[i]);
  }
  return state;
}

// The same in every run, which a person's consent to skip the row depends on.
uint64_t StableHash(absl::string_view text) {
  return std::hash<std::string_view>()(std::string_view(text.data(), text.size()));
}

SnapshotMark MarkOf(const SnapshotRow& row, const std::optional<SnapshotRow>& next,
                    std::optional<size_t> previous_table) {
  if (!next) return SnapshotMark::kLast;
  if (!previous_table && row.table == 0) return SnapshotMark::kFirst;
  if (next->table != row.table) return SnapshotMark::kLastInTable;
  return *previous_table != row.table ? SnapshotMark::kFirstInTable : SnapshotMark::kMiddle;
}

void LogProgress(const SnapshotTable& table, int64_t rows) {
  const int64_t estimate = table.estimated_rows;
  LogInfo("snapshot of ", table.table.QualifiedName(), ": ", rows, " rows sent",
          estimate > rows ? absl::StrFormat(" of about %d (%d%%)", estimate, 100 * rows / estimate)
                          : "");
}

}  // namespace

EventRef RefOfRow(const Table& table, std::span<const Cell> row) {
  return EventRef::InSnapshot(HashRow(table, row, StableHash));
}

StreamedRows::Digest StreamedRows::DigestOf(const Table& table, std::span<const Cell> row) {
  return {HashRow(table, row, StableHash), HashRow(table, row, absl::Hash<absl::string_view>())};
}

absl::StatusOr<StreamedRows> StreamedRows::Collect(const Parts& parts, Lsn from, Lsn until) {
  StreamedRows rows;
  Relations relations(parts);
  pgoutput::Decoder decoder;
  pgoutput::Frame frame;
  std::optional<Lsn> open_commit;
  for (Lsn passed; passed < until;) {
    if (parts.clock.stop_requested()) return absl::CancelledError("stop requested");
    ASSIGN_OR_RETURN(const std::optional<absl::string_view> bytes, parts.source.NextFrame());
    if (!bytes) {
      RETURN_IF_ERROR(parts.source.Receive(absl::Milliseconds(100), /*coalesce=*/true).status());
      continue;
    }
    RETURN_IF_ERROR(decoder.Decode(*bytes, frame));
    if (const auto* begin = std::get_if<pgoutput::Begin>(&frame.message)) {
      open_commit = begin->commit_lsn;
    } else if (const auto* commit = std::get_if<pgoutput::Commit>(&frame.message)) {
      open_commit.reset();
      passed = commit->end_lsn;
    } else if (const auto* relation = std::get_if<pgoutput::Relation>(&frame.message)) {
      relations.Announce(*relation);
    } else if (std::holds_alternative<pgoutput::Keepalive>(frame.message) && !open_commit) {
      passed = frame.lsn;
    } else if (const auto* row = std::get_if<pgoutput::Row>(&frame.message)) {
      if (row->change.operation != Operation::kInsert || open_commit < from) continue;
      ASSIGN_OR_RETURN(const Relations::Bound* bound,
                       relations.Find(row->relation_oid, row->change));
      if (bound != nullptr) rows.digests_.push_back(DigestOf(bound->table, row->change.after));
      if (rows.digests_.size() <= kMaxRows) continue;
      return absl::ResourceExhaustedError(
          absl::StrCat("a snapshot is due, but more than ", kMaxRows,
                       " rows were inserted since the slot's position. "
                       "Drop the slot and run `walpost recover --snapshot`; rows that were deleted "
                       "meanwhile are then not sent"));
    }
  }
  std::sort(rows.digests_.begin(), rows.digests_.end());
  rows.taken_.resize(rows.digests_.size());
  return rows;
}

bool StreamedRows::Take(const Table& table, std::span<const Cell> row) {
  if (digests_.empty()) return false;
  const auto [first, last] =
      std::equal_range(digests_.begin(), digests_.end(), DigestOf(table, row));
  const auto end = taken_.begin() + (last - digests_.begin());
  const auto free =
      std::partition_point(taken_.begin() + (first - digests_.begin()), end, std::identity());
  if (free == end) return false;
  *free = true;
  return true;
}

absl::Status SendSnapshot(const Parts& parts, Courier& courier, Refusals& refusals,
                          Snapshot& snapshot, Lsn lsn, StreamedRows streamed) {
  const absl::Time start = parts.clock.Now();
  LogInfo("snapshot started: ", snapshot.tables().size(),
          snapshot.tables().size() == 1 ? " table" : " tables");
  Dispatcher dispatcher(parts, courier, refusals, /*progress=*/nullptr);
  const int64_t start_us = parts.clock.WallTimeUs();
  Provenance provenance = {
      .lsn = lsn, .xid = snapshot.xid(), .commit_time_us = start_us, .now_us = start_us};
  std::unique_ptr<Plan> plan;
  std::optional<size_t> previous_table;
  int64_t rows = 0;
  int64_t rows_of_table = 0;
  absl::Time next_report = start + kProgressInterval;
  using Outcome = ConnectorStatus::SnapshotProgress::Outcome;
  ConnectorStatus::SnapshotProgress progress = {.tables = std::ssize(snapshot.tables()),
                                                .start_us = start_us};
  for (const SnapshotTable& table : snapshot.tables())
    progress.estimated_rows += table.estimated_rows;
  const auto report = [&](Outcome outcome) {
    progress.outcome = outcome;
    progress.tables_done = outcome == Outcome::kCompleted
                               ? progress.tables
                               : static_cast<int64_t>(previous_table.value_or(0));
    progress.rows = rows;
    progress.latest_us = provenance.now_us = parts.clock.WallTimeUs();
    parts.connector_status.Report(progress);
  };
  parts.connector_status.Enter(Phase::kSnapshot);
  report(Outcome::kRunning);
  absl::Cleanup aborted = [&] { report(Outcome::kAborted); };
  ASSIGN_OR_RETURN(std::optional<SnapshotRow> row, snapshot.Next());
  while (row) {
    ASSIGN_OR_RETURN(const std::optional<SnapshotRow> next, snapshot.Next());
    const SnapshotTable& table = snapshot.tables()[row->table];
    if (previous_table != row->table) {
      plan = parts.pipeline.Compile(table.table);
      rows_of_table = 0;
    }
    if (!streamed.Take(table.table, row->cells)) {
      provenance.snapshot = MarkOf(*row, next, previous_table);
      const Change change = {.operation = Operation::kRead, .after = row->cells};
      const EventRef ref = RefOfRow(table.table, row->cells);
      RETURN_IF_ERROR(dispatcher.Deliver(
          {Event::Kind::kChange, ref, &provenance, &table.table, plan.get(), &change}));
      ++rows;
    }
    if (++rows_of_table % kRowsBetweenPolls == 0) {
      RETURN_IF_ERROR(courier.Wait(absl::ZeroDuration()));
      RETURN_IF_ERROR(courier.Interruption());
      report(Outcome::kRunning);
      if (parts.clock.Now() >= next_report) {
        LogProgress(table, rows_of_table);
        next_report = parts.clock.Now() + kProgressInterval;
      }
    }
    if (rows_of_table % kRowsBetweenPolls == 0 || !next || next->table != row->table)
      parts.connector_status.ReportSnapshotRows(table.table.QualifiedName(), rows_of_table);
    previous_table = row->table;
    row = next;
  }
  RETURN_IF_ERROR(courier.Drain());
  Position position = courier.stored();
  if (position.snapshot_tables.empty() && !position.polled) position.unsent_until_us = 0;
  position.snapshot_pending = position.polled = false;
  position.snapshot_tables.clear();
  RETURN_IF_ERROR(courier.Store(position));
  std::move(aborted).Cancel();
  report(Outcome::kCompleted);
  LogInfo("snapshot finished: ", rows, " rows in ",
          absl::FormatDuration(absl::Trunc(parts.clock.Now() - start, absl::Milliseconds(1))));
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/feed/snapshot_feed.h"

#include "absl/strings/str_format.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/row_hash.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

constexpr int kRowsPerPump = 256;
constexpr absl::Duration kProgressInterval = absl::Seconds(5);

SnapshotMark MarkOf(const SnapshotRow& row, const std::optional<SnapshotRow>& next,
                    std::optional<size_t> previous_table) {
  if (!next) return SnapshotMark::kLast;
  if (!previous_table && row.table == 0) return SnapshotMark::kFirst;
  if (next->table != row.table) return SnapshotMark::kLastInTable;
  return previous_table != row.table ? SnapshotMark::kFirstInTable : SnapshotMark::kMiddle;
}

void LogProgress(const SnapshotTable& table, int64_t rows) {
  const int64_t estimate = table.estimated_rows;
  LogInfo("snapshot of ", table.table.QualifiedName(), ": ", rows, " rows sent",
          estimate > rows ? absl::StrFormat(" of about %d (%d%%)", estimate, 100 * rows / estimate)
                          : "");
}

}  // namespace

SnapshotFeed::SnapshotFeed(const Clock& clock, Pipeline& pipeline, ConnectorStatus& status,
                           std::unique_ptr<Snapshot> snapshot, Lsn lsn, StreamedRows streamed)
    : clock_(clock),
      pipeline_(pipeline),
      status_(status),
      snapshot_(std::move(snapshot)),
      streamed_(std::move(streamed)),
      provenance_{.lsn = lsn, .xid = snapshot_->xid(), .commit_time_us = clock.WallTimeUs()},
      progress_{.tables = std::ssize(snapshot_->tables()), .start_us = provenance_.commit_time_us},
      start_(clock.Now()),
      next_log_(start_ + kProgressInterval) {
  for (const SnapshotTable& table : snapshot_->tables())
    progress_.estimated_rows += table.estimated_rows;
}

absl::Status SnapshotFeed::Start(Session& session) {
  session_ = &session;
  LogInfo("snapshot started: ", progress_.tables, progress_.tables == 1 ? " table" : " tables");
  status_.Enter(ConnectorState::kSnapshot);
  Report(Outcome::kRunning);
  ASSIGN_OR_RETURN(row_, snapshot_->Next());
  return absl::OkStatus();
}

absl::StatusOr<Feed::Pumped> SnapshotFeed::Pump() {
  // A row's mark says whether it is its table's last, so the next one is read before it is sent.
  for (int i = 0; i < kRowsPerPump && row_; ++i) {
    ASSIGN_OR_RETURN(const std::optional<SnapshotRow> next, snapshot_->Next());
    RETURN_IF_ERROR(SendRow(*row_, next));
    row_ = next;
  }
  if (!row_) {
    Checkpointer& checkpointer = session_->checkpointer;
    RETURN_IF_ERROR(checkpointer.Store(SnapshotFinished(checkpointer.stored())));
    return Pumped::kDone;
  }
  RETURN_IF_ERROR(session_->window.Wait(absl::ZeroDuration()));
  Report(Outcome::kRunning);
  const SnapshotTable& table = snapshot_->tables()[table_.value_or(0)];
  status_.ReportSnapshotRows(table.table.QualifiedName(), rows_of_table_);
  if (clock_.Now() >= next_log_) {
    LogProgress(table, rows_of_table_);
    next_log_ = clock_.Now() + kProgressInterval;
  }
  return Pumped::kMore;
}

absl::Status SnapshotFeed::SendRow(const SnapshotRow& row, const std::optional<SnapshotRow>& next) {
  const Table& table = snapshot_->tables()[row.table].table;
  if (table_ != row.table) {
    plan_ = pipeline_.Compile(table);
    rows_of_table_ = 0;
  }
  if (!streamed_.Take(table, row.cells)) {
    provenance_.snapshot = MarkOf(row, next, table_);
    const Change change = {.operation = Operation::kRead, .after = row.cells};
    RETURN_IF_ERROR(session_->dispatcher.Deliver({Event::Kind::kChange, RefOfRow(table, row.cells),
                                                  &provenance_, &table, plan_.get(), &change}));
    ++progress_.rows;
  }
  ++rows_of_table_;
  if (!next || next->table != row.table)
    status_.ReportSnapshotRows(table.QualifiedName(), rows_of_table_);
  table_ = row.table;
  return absl::OkStatus();
}

absl::Status SnapshotFeed::Finish(absl::Status cause) {
  Report(cause.ok() ? Outcome::kCompleted : Outcome::kAborted);
  if (cause.ok()) {
    LogInfo("snapshot finished: ", progress_.rows, " rows in ",
            absl::FormatDuration(absl::Trunc(clock_.Now() - start_, absl::Milliseconds(1))));
  } else if (Classify(cause) == Fault::kStop) {
    LogWarning("the snapshot is unfinished; the next run starts it again");
  }
  return cause;
}

void SnapshotFeed::Report(Outcome outcome) {
  progress_.outcome = outcome;
  progress_.tables_done =
      outcome == Outcome::kCompleted ? progress_.tables : static_cast<int64_t>(table_.value_or(0));
  progress_.latest_us = provenance_.now_us = clock_.WallTimeUs();
  status_.Report(progress_);
}

}  // namespace walpost

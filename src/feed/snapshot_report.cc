#include "walpost/feed/snapshot_report.h"

#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/feed/snapshot_plan.h"

namespace walpost {
namespace {

constexpr absl::Duration kProgressInterval = absl::Seconds(5);

int64_t CountTablesLeft(const SnapshotJob& job) {
  return std::ssize(job.tables) + std::ssize(job.started);
}

}  // namespace

void SnapshotReport::Started(const SnapshotJob& job, bool resumed) {
  const int64_t tables = CountTablesLeft(job);
  LogInfo(NameOf(job),
          resumed ? absl::StrCat(" resumed after ", job.rows, " rows: ") : " started: ", tables,
          tables == 1 ? " table" : " tables");
  next_log_ = clock_.Now() + kProgressInterval;
  Report(job, Outcome::kRunning);
}

void SnapshotReport::Advanced(const SnapshotJob& job, const std::string& table, int64_t rows,
                              int64_t estimate) {
  Report(job, Outcome::kRunning);
  status_.ReportSnapshotRows(table, rows);
  if (clock_.Now() < next_log_) return;
  next_log_ = clock_.Now() + kProgressInterval;
  LogInfo(NameOf(job), " of ", table, ": ", rows, " rows sent",
          estimate > rows ? absl::StrFormat(" of about %d (%d%%)", estimate, 100 * rows / estimate)
                          : "");
}

void SnapshotReport::Finished(const SnapshotJob& job) {
  Report(job, Outcome::kCompleted);
  const absl::Duration took = absl::Milliseconds((last_.latest_us - job.start_us) / 1000);
  LogInfo(NameOf(job), " finished: ", job.rows, " rows in ", absl::FormatDuration(took),
          job.error.empty() ? "" : ", without a table that it gave up");
}

void SnapshotReport::Interrupted(bool paused) {
  if (last_.outcome != Outcome::kRunning && last_.outcome != Outcome::kPaused) return;
  last_.outcome = paused ? Outcome::kPaused : Outcome::kAborted;
  status_.Report(last_);
}

void SnapshotReport::Report(const SnapshotJob& job, Outcome outcome) {
  last_ = {.outcome = outcome,
           .tables = job.table_count,
           .tables_done = job.table_count - CountTablesLeft(job),
           .rows = job.rows,
           .estimated_rows = job.estimated_rows,
           .start_us = job.start_us,
           .latest_us = clock_.WallTimeUs()};
  status_.Report(last_);
}

}  // namespace walpost

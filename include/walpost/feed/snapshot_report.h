#pragma once

#include <string>

#include "walpost/base/clock.h"
#include "walpost/engine/connector_status.h"
#include "walpost/position/snapshot_job.h"

namespace walpost {

// Tells the log and the metrics of the snapshot job that is being worked on.
class SnapshotReport {
 public:
  SnapshotReport(const Clock& clock, ConnectorStatus& status) : clock_(clock), status_(status) {}

  void Started(const SnapshotJob& job, bool resumed);
  // Call often. `estimate` is of the table's rows, or zero.
  void Advanced(const SnapshotJob& job, const std::string& table, int64_t rows, int64_t estimate);
  void Finished(const SnapshotJob& job);
  // The job that was running no longer is, though it has not finished.
  void Interrupted(bool paused);

 private:
  using Outcome = ConnectorStatus::SnapshotProgress::Outcome;

  void Report(const SnapshotJob& job, Outcome outcome);

  const Clock& clock_;
  ConnectorStatus& status_;
  ConnectorStatus::SnapshotProgress last_;
  absl::Time next_log_;
};

}  // namespace walpost

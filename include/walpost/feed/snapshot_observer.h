#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/position/snapshot_job.h"

namespace walpost {

// A step in the life of a snapshot job.
struct SnapshotStep {
  // kChunkSent comes after every DebeziumChunkRows() of an incremental job, however they were read.
  enum class Kind { kStarted, kTableStarted, kChunkSent, kTableDone, kCompleted };
  // kNoKey only for an incremental signal, since Debezium passes over such a table.
  enum class TableOutcome { kSent, kEmpty, kNoKey, kGone, kFailed };

  Kind kind = Kind::kStarted;
  const SnapshotJob* job = nullptr;
  // The rest is for the steps of one table.
  std::string table;  // As "schema.table".
  const TableProgress* progress = nullptr;
  TableSurvey survey;          // Of an incremental job, if the config has notifications.
  bool key_is_hidden = false;  // The config hides a column that `progress` has values of.
  TableOutcome outcome = TableOutcome::kSent;
};

// Is told of each step between the records that it lies between, so it may send records of its own.
class SnapshotObserver {
 public:
  virtual ~SnapshotObserver() = default;

  // An error ends the session.
  virtual absl::Status Observe(const SnapshotStep& step) = 0;
};

}  // namespace walpost

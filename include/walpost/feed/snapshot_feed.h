#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "walpost/engine/session.h"
#include "walpost/feed/streamed_rows.h"
#include "walpost/ports/snapshot_reader.h"

namespace walpost {

// Sends the rows of an open snapshot, in a session whose producer is open and whose position is
// known. It is done once every row is confirmed and the stored position says so. Under exactly-once
// the whole snapshot is one transaction.
class SnapshotFeed : public Feed {
 public:
  // `lsn` is what the records give as their place in the WAL.
  SnapshotFeed(const Clock& clock, Pipeline& pipeline, ConnectorStatus& status,
               std::unique_ptr<Snapshot> snapshot, Lsn lsn, StreamedRows streamed);

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override;
  absl::Status Finish(absl::Status cause) override;

 private:
  using Outcome = ConnectorStatus::SnapshotProgress::Outcome;

  absl::Status SendRow(const SnapshotRow& row, const std::optional<SnapshotRow>& next);
  void Report(Outcome outcome);

  const Clock& clock_;
  Pipeline& pipeline_;
  ConnectorStatus& status_;
  std::unique_ptr<Snapshot> snapshot_;
  StreamedRows streamed_;
  Session* session_ = nullptr;
  Provenance provenance_;
  ConnectorStatus::SnapshotProgress progress_;
  std::optional<SnapshotRow> row_;  // Read, and not yet sent.
  std::optional<size_t> table_;     // Of the last row that was sent.
  std::unique_ptr<Plan> plan_;
  int64_t rows_of_table_ = 0;
  absl::Time start_;
  absl::Time next_log_;
};

}  // namespace walpost

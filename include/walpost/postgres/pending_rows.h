#pragma once

#include <string>
#include <vector>

#include "walpost/ports/polled_database.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/outbox_sql.h"

namespace walpost {

// The connection must outlive it.
class PostgresPendingRows : public PendingRows {
 public:
  PostgresPendingRows(Connection& connection, OutboxSql sql);

  // Why the table cannot be polled, if it cannot.
  absl::Status Check();
  // A condition for PolledDatabase::Survey().
  std::string SurveySql(bool or_changed) const;

  const OutboxTable& table() const override { return sql_.outbox; }
  absl::StatusOr<PendingCount> Count() override;
  absl::StatusOr<Batch> Claim(bool first) override;
  bool holds_locks() const override { return holds_locks_; }
  absl::Status Release() override;
  absl::Status MarkPublished(std::span<const RowRef> rows) override;
  absl::Status MarkDeadLettered(const RowRef& row, absl::string_view cause) override;
  absl::Status NoteFailure(RowRef& row, absl::string_view cause) override;
  absl::StatusOr<bool> IsUnchanged(const RowRef& row) override;

 private:
  absl::StatusOr<std::vector<RowRef>> List(bool first);
  absl::Status Read(std::span<const RowRef> listed, const std::vector<bool>& claimed, Batch& batch);
  std::vector<std::string> AttemptAssignments(absl::string_view cause) const;
  absl::Status Mark(std::span<const RowRef> rows, const std::string& status,
                    absl::string_view cause);
  absl::StatusOr<Rows> UnlessTableChanged(absl::StatusOr<Rows> result);
  absl::Status TableChanged() const;

  Connection& connection_;
  OutboxSql sql_;
  std::vector<CopyRow> lines_;  // Of the last batch.
  size_t batch_rows_;
  bool holds_locks_ = false;
};

}  // namespace walpost

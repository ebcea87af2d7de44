#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/outbox/outbox_table.h"

namespace walpost {

// A polled table's rows whose published_at is NULL: all the SQL of polling. It keeps no position,
// so a row that commits late is simply in the next list. One thread.
class PendingRows {
 public:
  struct Row {
    RowRef ref;
    bool claimed = false;  // If not, another session has it locked.
    CopyData line;
    std::vector<Cell> cells;
  };

  struct Batch {
    std::vector<Row> rows;
    bool is_last = false;
    bool list_is_stale = false;  // What follows these rows must be listed anew.
  };

  // Why the table cannot be polled, if it cannot.
  static absl::Status Check(Connection& connection, const OutboxTable& table);
  static absl::StatusOr<ConnectorStatus::Backlog> Count(Connection& connection,
                                                        const OutboxTable& table);

  PendingRows(Connection& connection, const OutboxTable& table, const Clock& clock);

  const OutboxTable& table() const { return table_; }

  // Takes the next rows of the list, which is made anew if `first`. Unless there are none, they
  // stay locked until Release(). Aborted if the table's columns have changed.
  absl::StatusOr<Batch> Claim(bool first);
  bool holds_locks() const { return holds_locks_; }
  absl::Status Release();

  absl::Status MarkPublished(std::span<const RowRef> rows);
  absl::Status MarkDeadLettered(const RowRef& row, absl::string_view cause);
  // Leaves the row pending, and makes `row` follow it.
  absl::Status NoteFailure(RowRef& row, absl::string_view cause);
  absl::StatusOr<bool> IsUnchanged(const RowRef& row);

  // A condition for the rows that reached their topic.
  static std::string PublishedSql(const OutboxTable& table);

 private:
  absl::StatusOr<std::vector<RowRef>> List(bool first);
  absl::Status Read(std::span<const RowRef> listed, const std::vector<bool>& claimed, Batch& batch);
  std::vector<std::string> AttemptAssignments(absl::string_view cause) const;
  absl::Status Mark(std::span<const RowRef> rows, const std::string& status,
                    absl::string_view cause);

  Connection& connection_;
  const OutboxTable& table_;
  const Clock& clock_;
  std::string published_status_;  // Empty if the table has no such status.
  std::string failed_status_;
  size_t batch_rows_;
  bool holds_locks_ = false;
};

}  // namespace walpost

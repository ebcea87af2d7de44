#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "walpost/ports/outbox_pruner.h"
#include "walpost/ports/outbox_reader.h"
#include "walpost/ports/row_scanner.h"
#include "walpost/postgres/key_condition.h"
#include "walpost/postgres/outbox_sql.h"

namespace walpost {

// A connector's tables on one connection, for verify, replay and prune.
class PostgresOutbox : public OutboxReader, public OutboxPruner, public RowScanner {
 public:
  // See PolledDatabase::FindTables() for `known`. It is an error if there is no table.
  static absl::StatusOr<std::unique_ptr<PostgresOutbox>> Open(
      const Settings& settings, const Clock& clock, const std::vector<TableIdentity>& known);
  PostgresOutbox(Connection connection, std::vector<OutboxSql> tables)
      : connection_(std::move(connection)), tables_(std::move(tables)) {}

  std::vector<OutboxTable> tables() const;

  // Reads an age, such as "7d" or "36 hours", or a date and time, by the database's clock. Nothing
  // for an empty text. `flag` is for the error.
  absl::StatusOr<std::optional<int64_t>> ReadTime(absl::string_view flag, absl::string_view text);

  // In between, all reads of `tables` see the rows of one moment, and no DDL changes them.
  absl::Status BeginSnapshot(const std::vector<const OutboxTable*>& tables);
  absl::Status EndSnapshot() { return connection_.Query("COMMIT").status(); }

  absl::Status Scan(const OutboxTable& table, const RowFilter& filter,
                    const SentRowsPredicate& sent, ScanVisitor visit) override;
  absl::Status Fetch(const OutboxTable& table, std::span<const RowRef> rows,
                     RowVisitor visit) override;
  absl::StatusOr<std::optional<std::vector<KeptCell>>> FindRow(
      const OutboxTable& table, const std::vector<KeptCell>& values) override;

  // In a transaction of its own.
  absl::Status ScanAll(const OutboxTable& table, bool versions, Visitor visit) override;
  absl::StatusOr<std::vector<KeptCell>> ReadInitialValues(const OutboxTable& table) override;
  // One with no key yet, for these cells of the table.
  absl::StatusOr<KeyCondition> BeginKeyCondition(const Table& table, std::span<const int> cells);

  absl::Status ScanMarks(const OutboxTable& table, const TimeRange& range,
                         absl::FunctionRef<absl::Status(const RowRef&, PollMark)> visit) override;
  absl::StatusOr<std::vector<OldPartition>> FindOldPartitions(const OutboxTable& table,
                                                              int64_t before_us) override;
  absl::StatusOr<bool> HoldsOnly(const OutboxTable& table, const OldPartition& partition,
                                 const RowSum& sum) override;
  absl::StatusOr<bool> DropIfHoldsOnly(const OutboxTable& table, const OldPartition& partition,
                                       const RowSum& sum) override;
  absl::StatusOr<int64_t> Delete(const OutboxTable& table, std::span<const RowRef> rows) override;

 private:
  absl::Status Copy(const std::string& sql,
                    absl::FunctionRef<absl::Status(std::span<const Cell> cells)> visit);
  absl::Status CheckUnchanged(const OutboxSql& table);

  Connection connection_;
  std::vector<OutboxSql> tables_;  // By OutboxTable::index.
};

}  // namespace walpost

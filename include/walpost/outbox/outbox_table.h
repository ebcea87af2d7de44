// A captured table with its plan, and the pieces of SQL that read it. They call the table `r`.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/outbox/parts.h"
#include "walpost/outbox/row_ref.h"
#include "walpost/postgres/row_order.h"

namespace walpost {

// Goes before a statement with OutboxTable::Match(), so that the planner goes straight to the rows.
inline constexpr char kByAddressOnly[] =
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off; "
    "SET LOCAL enable_bitmapscan = off; ";

// The columns that an event router reads, by name.
struct EventColumns {
  std::string id;
  std::string key;
  std::string route;
  std::string type;  // Empty if the table has none.
};

struct OutboxTable {
  // Every table that the connector captures. It is an error if there is none.
  static absl::StatusOr<std::vector<OutboxTable>> ReadAll(Connection& connection,
                                                          const Settings& settings,
                                                          Pipeline& pipeline);

  std::string name() const { return catalog.QualifiedName(); }
  std::optional<size_t> FindColumn(absl::string_view column) const;
  // How far a row's time may be from the relay's clock. One without a zone may be local time.
  int64_t time_slack_ms() const { return order.time_has_zone ? 10 * 60'000 : 15 * 3'600'000; }

  std::string Sql() const;
  std::string ColumnsSql() const;
  std::string RefSql() const;
  // A value that changes when the table's columns do.
  std::string FingerprintSql() const;
  // "unnest(...) w WHERE ...": joins `r` to `rows`, which `w.n` numbers from 1.
  std::string Match(std::span<const RowRef> rows) const;
  // Statements that copy out those of `rows` that are unchanged: `w.n`, then `columns`.
  std::string CopySql(std::span<const RowRef> rows, const std::string& columns) const;

  uint16_t index = 0;
  CatalogTable catalog;
  std::vector<CatalogTable> leaves;
  std::string fingerprint;
  Table table;
  RowOrder order;
  std::unique_ptr<Plan> plan;
  std::optional<EventColumns> events;  // Unset unless an event router fits the table.
};

// A constant for a timestamp or timestamptz column.
std::string TimeLiteral(int64_t time_us);

// Runs statements that end with COPY TO STDOUT, and hands over each line as it arrives. After an
// error the connection is of no more use.
absl::Status ReadCopyLines(Connection& connection, const Clock& clock, const std::string& sql,
                           absl::FunctionRef<absl::Status(CopyData& line)> visit);

// The same, with each line split into its first cell's text and the other cells.
using CopiedRowVisitor =
    absl::FunctionRef<absl::Status(absl::string_view first, std::span<const Cell> cells)>;
absl::Status ReadCopyRows(Connection& connection, const Clock& clock, const std::string& sql,
                          CopiedRowVisitor visit);

// The index into the rows of Match() that the text of `w.n` stands for.
size_t MatchIndex(absl::string_view number);

}  // namespace walpost

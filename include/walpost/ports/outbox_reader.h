// An outbox's rows, as verify, replay and prune see them. One thread.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/ports/outbox_table.h"

namespace walpost {

// From `since_us` up to but not including `until_us`, both since 1970.
struct TimeRange {
  bool Contains(int64_t time_us) const {
    return (!since_us || time_us >= *since_us) && (!until_us || time_us < *until_us);
  }

  std::optional<int64_t> since_us;
  std::optional<int64_t> until_us;
};

// A row must be in the range, and have one of the values of each choice.
struct RowFilter {
  struct Choice {
    std::string column;
    std::vector<std::string> values;
    bool as_text = true;  // Otherwise in the column's own type, which an index can serve.
  };

  TimeRange range;
  std::vector<Choice> choices;
};

// Tells the rows that the relay is done with from those that it has yet to send. A row's time says
// nothing of that: its transaction may have been open for days.
struct SentRowsPredicate {
  enum class Kind {
    kAll,
    kNone,
    kMarked,     // Those with a published_at.
    kBeforeXid,  // Those that a transaction older than `xid` wrote.
  };

  Kind kind = Kind::kAll;
  uint32_t xid = 0;
};

// The cells of a visited row are valid during the call. After a visitor's error the reader is of no
// more use.
class OutboxReader {
 public:
  using ScanVisitor =
      absl::FunctionRef<absl::Status(const RowRef& row, bool sent, std::span<const Cell> cells)>;
  using RowVisitor =
      absl::FunctionRef<absl::Status(const RowRef& row, std::span<const Cell> cells)>;

  virtual ~OutboxReader() = default;

  // In no order. It is an error if the range has a bound and the table has no time column.
  virtual absl::Status Scan(const OutboxTable& table, const RowFilter& filter,
                            const SentRowsPredicate& sent, ScanVisitor visit) = 0;
  // Visits those of `rows` that are unchanged, in order.
  virtual absl::Status Fetch(const OutboxTable& table, std::span<const RowRef> rows,
                             RowVisitor visit) = 0;
  // All cells of a row that has `values` now, if there is one. An EventFault if the values do not
  // suit their columns, or the row cannot be given in the table's encoding.
  virtual absl::StatusOr<std::optional<std::vector<KeptCell>>> FindRow(
      const OutboxTable& table, const std::vector<KeptCell>& values) = 0;
};

}  // namespace walpost

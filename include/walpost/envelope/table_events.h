// What the envelope shares with the tables that it binds.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/envelope/envelope.h"
#include "walpost/envelope/row_reader.h"
#include "walpost/envelope/source_block.h"
#include "walpost/envelope/transaction_counts.h"

namespace walpost {

struct EventContext {
  RowSettings rows;
  SourceBlock source;
  SkippedOperations skipped;
  bool tombstones = true;
  bool skip_idle_updates = false;  // Those that change no included column.
  std::vector<Field> headers;
  std::vector<Value> header_values;
  std::optional<TransactionCounts> counts;  // Set if the config asks for transaction metadata.
};

// `context` must outlive the result.
absl::StatusOr<std::unique_ptr<TableEvents>> BindTableEvents(const Table& table,
                                                             EventContext& context);

}  // namespace walpost

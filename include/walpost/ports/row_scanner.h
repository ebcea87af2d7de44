// Whole tables as they are now, and how far the relay has got with them. One thread.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/ports/outbox_reader.h"

namespace walpost {

struct RowVersion {
  uint32_t xmin = 0;
  uint32_t snapshot_xmax = 0;  // No transaction from this one on was visible.
  // The table's columns have changed since, which PostgreSQL does not publish.
  bool predates_columns = false;
};

class RowScanner {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const RowVersion&, std::span<const Cell>)>;

  virtual ~RowScanner() = default;

  // Visits the published rows of one moment. Without `versions`, which cost time, those are zero.
  virtual absl::Status ScanAll(const OutboxTable& table, bool versions, Visitor visit) = 0;
  // For each column, the value that it had in all rows when it was added.
  virtual absl::StatusOr<std::vector<KeptCell>> ReadInitialValues(const OutboxTable& table) = 0;
};

}  // namespace walpost

#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"

namespace walpost {

// Reads single rows as they are today, for the values that a change does not carry.
class RowLookup {
 public:
  struct Request {
    const Table& table;  // As it was at the change.
    uint32_t xid = 0;    // The change's transaction, whose writes are seen.
    std::span<const int> key;
    std::span<const int> wanted;
  };
  enum class Outcome {
    kFound,
    kRowGone,
    kKeyNotUnique,
    kColumnsGone,  // The table, or one of these columns, has been dropped, renamed or retyped.
  };

  virtual ~RowLookup() = default;

  // Finds the row by the cells `key` of `row`, which hold text, and overwrites the cells `wanted`.
  // Those are valid until the next call. An error is never the fault of the event.
  virtual absl::StatusOr<Outcome> Fill(const Request& request, std::span<Cell> row) = 0;
};

}  // namespace walpost

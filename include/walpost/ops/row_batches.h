#pragma once

#include <vector>

#include "walpost/ops/spill_sorter.h"
#include "walpost/ports/row_ref.h"

namespace walpost {

// Takes the next rows from a finished sorter, all of one table. None at the end.
inline absl::StatusOr<std::vector<RowRef>> TakeRowBatch(SpillSorter<RowRef>& rows,
                                                        size_t most_rows) {
  std::vector<RowRef> batch;
  while (batch.size() < most_rows && rows.front() != nullptr &&
         (batch.empty() || rows.front()->table == batch.front().table)) {
    batch.push_back(*rows.front());
    RETURN_IF_ERROR(rows.Pop());
  }
  return batch;
}

}  // namespace walpost

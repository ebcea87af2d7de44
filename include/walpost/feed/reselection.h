// ReselectColumnsPostProcessor: fills the cells that a streamed change lacks from today's row. It
// works on cells, ahead of the plan, so masks and column lists apply to what it reads.
#pragma once

#include <memory>
#include <vector>

#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/row_lookup.h"

namespace walpost {

// What one post-processor reads of one table, by cell.
struct ReselectedCells {
  std::vector<int> key;
  std::vector<int> if_unchanged;
  std::vector<int> if_null;
  bool must_find = false;
};

// For each post-processor that has something to do. Only columns that `plan` sends are read.
std::vector<ReselectedCells> FindReselected(const Settings& settings, const Table& table,
                                            const Plan& plan);

// `plan` itself if the config reselects nothing of the table. Otherwise Process() may also fail as
// the database does. The other arguments must outlive the result.
std::unique_ptr<Plan> WithReselection(std::unique_ptr<Plan> plan, const Settings& settings,
                                      const Table& table, Pipeline& pipeline, RowLookup& lookup);

}  // namespace walpost

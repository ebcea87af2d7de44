// Which tables a comparison reads, and what it must allow for of the others.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ops/record_layout.h"
#include "walpost/ops/table_comparison.h"

namespace walpost {

// The topics that may have records of a captured table which is not compared.
struct UncomparedTopics {
  bool Has(const std::string& topic) const { return any || names.contains(topic); }

  std::set<std::string> names;
  bool any = false;
};

struct TableChoice {
  std::vector<ComparedTable> tables;
  std::vector<TableLayout> layouts;  // Of the same tables. Empty for one that is skipped.
  UncomparedTopics uncompared;
};

absl::StatusOr<TableChoice> ChooseComparedTables(const LayoutContext& context, RowScanner& rows,
                                                 const ComparisonRequest& request);

}  // namespace walpost

#pragma once

#include <memory>
#include <utility>

#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/outbox_table.h"

namespace walpost {

// A table with the plan that makes records of its rows. It must not outlive the pipeline.
struct PlannedTable : OutboxTable {
  PlannedTable(OutboxTable source, Pipeline& pipeline)
      : OutboxTable(std::move(source)), plan(pipeline.Compile(table)) {}

  std::unique_ptr<Plan> plan;
};

}  // namespace walpost

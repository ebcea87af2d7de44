#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/feed/planned_table.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/record_reader.h"

namespace walpost {

// What verify makes of rows, to compare with the topics. A converter that uses a schema registry
// gives way to JsonConverter here, and its records on the topics are read as JSON. So a comparison
// registers nothing, and does not depend on the schema that a record was written in.
struct ExpectedRecords {
  // The connector must outlive it.
  static absl::StatusOr<std::unique_ptr<ExpectedRecords>> Create(
      Connector& connector, const std::vector<PlannedTable>& tables);

  // The same tables, with this pipeline's plans.
  std::vector<const PlannedTable*> Of(const std::vector<const PlannedTable*>& own) const;

  Settings settings;
  std::unique_ptr<Pipeline> pipeline;
  std::vector<PlannedTable> tables;  // By their index. Their records must not be sent.
  RecordReader row_reader;           // For those records.
  RecordReader topic_reader;
};

}  // namespace walpost

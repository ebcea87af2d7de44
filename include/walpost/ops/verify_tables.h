// `walpost verify` for the tables that are no outboxes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ops/expected_records.h"
#include "walpost/ops/outbox.h"
#include "walpost/ops/table_comparison.h"

namespace walpost {

struct TableVerification {
  struct Table {
    std::string name;
    std::string skipped;  // Why it was not compared.
    int64_t rows = 0;
    KeyStateCounts states;
  };
  // What a repair does, or would do.
  struct Repair {
    int64_t rows = 0;  // To send again.
    int64_t deletes = 0;
    int64_t done = 0;
  };

  bool ok() const { return states.findings() == repair.done; }

  std::vector<Table> tables;
  KeyStateCounts states;
  int64_t topics = 0;
  int64_t records = 0;
  std::vector<KeyFinding> keys;  // Some of each state, by state. Their `table` is in `tables`.
  Repair repair;
  std::vector<std::string> notes;
};

struct TableVerifyRequest {
  std::vector<const PlannedTable*> chosen;  // Empty: all.
  int64_t most_listed = 0;                  // Of each state.
  bool with_values = false;
  bool plans_repair = false;
  bool repairs = false;
  ProgressListener progress;
};

absl::StatusOr<TableVerification> VerifyTables(Outbox& outbox, ExpectedRecords& expected,
                                               const TableVerifyRequest& request);

}  // namespace walpost

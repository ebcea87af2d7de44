#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ops/expected_records.h"
#include "walpost/ops/outbox.h"
#include "walpost/ops/reconcile.h"

namespace walpost {

struct VerifyRequest {
  TimeRange range;
  int64_t most_listed = 0;  // Of each state.
  bool repair = false;
  ProgressListener progress;
  bool with_values = false;
  std::vector<const PlannedTable*> chosen;  // Empty: all outboxes.
};

struct Verification {
  struct Event {
    RowState state;
    std::string id;
    std::string table;
    std::string topic;  // Empty for a bad event.
    std::optional<int64_t> time_us;
    std::vector<Difference> differences;  // Of an altered one.
  };

  bool ok() const {
    return result.states[RowState::kMissing] == repaired && result.states[RowState::kAltered] == 0;
  }

  Reconciliation result;
  std::vector<Event> events;  // The oldest missing, altered, duplicated and dead-lettered ones.
  int64_t repaired = 0;
};

absl::StatusOr<Verification> Verify(Outbox& outbox, ExpectedRecords& expected,
                                    const VerifyRequest& request);

}  // namespace walpost

// What `check` and `status` say of a polling connector, in place of all that concerns the slot.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/report.h"
#include "walpost/postgres/postgres_poller.h"

namespace walpost {

// Changes nothing, and may run beside a relay.
absl::StatusOr<std::vector<PolledTableState>> InspectPolledTables(Connector& connector);

absl::Status CheckPolledTables(Connector& connector, Report& report);

// The error for the event that polling is held at, if there is one.
absl::Status CheckPollingIsNotHeld(Connector& connector);

// Zero if there is no pending row, or the table does not say.
absl::Duration OldestPendingAge(const PolledTableState& table, int64_t now_us);
std::string DescribePending(const PolledTableState& table, int64_t now_us);

}  // namespace walpost

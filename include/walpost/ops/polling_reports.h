// What `check` and `status` say of a polling connector, in place of all that concerns the slot.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/report.h"
#include "walpost/ops/slot_commands.h"

namespace walpost {

absl::Status CheckPolledTables(Connector& connector, Report& report);

// The error for the event that polling is held at, if there is one.
absl::Status CheckPollingIsNotHeld(Connector& connector);

absl::StatusOr<Sighting> SightPolling(Connector& connector);

}  // namespace walpost

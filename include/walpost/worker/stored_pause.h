// A pause as the position topic keeps it, for every relay that has the connector.
#pragma once

#include "walpost/monitor/health.h"
#include "walpost/ops/connector.h"

namespace walpost {

absl::Status StoreTarget(Connector& connector, TargetState target);

// For a relay that is paused as `own`: what the topic says now. If the topic has lost the pause, or
// a starting relay would not read far enough back to meet it, it is stored again.
absl::StatusOr<TargetState> FollowTarget(Connector& connector, TargetState own);

// Makes the relay that has the slot read the topic.
absl::Status CallActiveRelay(Connector& connector);

}  // namespace walpost

#pragma once

#include "walpost/worker/connector_config.h"

namespace walpost {

// An error if `walpost check` finds a fault with `next` that it does not find with the config that
// runs. A fault that they share, such as an outage or a held event, is not the change's doing.
// `next` cannot relay afterwards.
absl::Status CheckSuccessor(Connector& next, const ConnectorConfig& running);

}  // namespace walpost

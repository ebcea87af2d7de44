#pragma once

#include "walpost/worker/connector_config.h"

namespace walpost {

// An error if `walpost check` finds a fault with `next` that it does not find with the config that
// runs. A fault that they share, such as an outage or a held event, is not the change's doing.
// `next` cannot relay afterwards.
absl::Status CheckSuccessor(Connector& next, const ConnectorConfig& running);

// An error if `next` would start afresh, and so pass what `config` has yet to deliver: the
// events in its slot, or those of its gap. `walpost check` cannot tell, since it takes `next`
// for a new connector.
absl::Status CheckKeepsPosition(const ConnectorConfig::Summary& next, const ConnectorConfig& config,
                                const Clock& clock, bool has_failed, bool at_gap);

}  // namespace walpost

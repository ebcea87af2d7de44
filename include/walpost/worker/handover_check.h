#pragma once

#include "walpost/worker/connector_config.h"

namespace walpost {

// A config that is to take a connector's place.
struct Successor {
  const ConnectorConfig::Summary& summary;
  const ConfigSources& sources;
  const Clock& clock;
};

// An error if `next` would start afresh, and so pass what `config` has yet to deliver: the events
// in its slot, or those of a gap, even one that it has not met yet. `walpost check` cannot tell,
// since it takes `next` for a new connector.
absl::Status CheckKeepsPosition(const Successor& next, const ConnectorConfig& config,
                                bool has_failed, bool at_gap);

}  // namespace walpost

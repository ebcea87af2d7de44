// status, skip, decide, recover and backfill, which take a connector's file or its name.
#pragma once

#include "walpost/cli/relay_client.h"
#include "walpost/cli/watch.h"

namespace walpost {

struct IncidentOptions {
  ConfigSources sources;  // Its `connector_path` may be a name.
  RelayOptions relay;
  CommandRequest request;
  WatchOptions output;  // Only `status` repeats.
};

int IncidentCommand(const IncidentOptions& options, const Clock& clock);

}  // namespace walpost

#pragma once

#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/relay/connector_status.h"
#include "walpost/relay/sink.h"
#include "walpost/relay/source.h"

namespace walpost {

// What one connector is made of. It owns nothing.
struct Parts {
  const Settings& settings;
  const Clock& clock;
  Source& source;
  Pipeline& pipeline;
  Sink& sink;
  ConnectorStatus& connector_status;
};

}  // namespace walpost

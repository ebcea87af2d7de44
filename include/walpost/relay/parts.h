#pragma once

#include "walpost/config/settings.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/relay/activity.h"
#include "walpost/relay/host.h"
#include "walpost/relay/sink.h"
#include "walpost/relay/source.h"

namespace walpost {

// What one connector is made of. It owns nothing.
struct Parts {
  const Settings& settings;
  const Host& host;
  Source& source;
  Pipeline& pipeline;
  Sink& sink;
  Activity& activity;
};

}  // namespace walpost

#pragma once

#include "walpost/engine/connector_status.h"
#include "walpost/kafka/kafka_sink.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/database.h"

namespace walpost {

// What one connector is made of. It owns nothing.
struct Parts {
  const Settings& settings;
  const Clock& clock;
  Database& source;
  Pipeline& pipeline;
  KafkaSink& sink;
  ConnectorStatus& connector_status;
};

}  // namespace walpost

// The walpost_slot_* families, for a relay's /metrics and for `walpost slots --listen` alike.
#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

#include "walpost/postgres/slot_figures.h"

namespace walpost {

struct SlotReading {
  std::string connector;  // Becomes a label, unless empty.
  // A server that could not be read has walpost_slot_server_up at 0 and no other figure.
  absl::StatusOr<ServerSlots> server;
};

std::vector<prometheus::MetricFamily> SlotFamilies(const std::vector<SlotReading>& readings);

}  // namespace walpost

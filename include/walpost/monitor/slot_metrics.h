#pragma once

#include "walpost/http/exposition.h"
#include "walpost/postgres/slot_figures.h"

namespace walpost {

// The walpost_slot_* families, for a relay's /metrics and for `walpost slots --listen` alike. A
// server that could not be read has walpost_slot_server_up at 0 and no other figure.
void AddSlotMetrics(const absl::StatusOr<ServerSlots>& server, const Exposition::Labels& labels,
                    Exposition& out);

}  // namespace walpost

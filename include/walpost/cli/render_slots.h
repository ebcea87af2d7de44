// What `slots` and `status` both show of a slot.
#pragma once

#include <string>

#include "walpost/base/json.h"
#include "walpost/monitor/slot_findings.h"

namespace walpost {

// Such as "+1.2 MiB/s" or "steady". Empty after a single reading.
std::string DescribeTrend(const SlotForecast& forecast);

Json SlotJson(const AssessedSlot& assessed);
Json ServerJson(const ServerSlots& server);

}  // namespace walpost

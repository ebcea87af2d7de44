#pragma once

#include "absl/status/status.h"
#include "walpost/config/settings.h"

namespace walpost {

// Fills `settings.outbox`. Call it once the guarantees are read: polling rules some out.
absl::Status ReadOutboxSettings(Settings& settings);

}  // namespace walpost

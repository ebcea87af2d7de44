#pragma once

#include "absl/status/status.h"
#include "walpost/config/settings.h"

namespace walpost {

// Fills in `database`, `capture`, `skipped`, `snapshot` and the heartbeat from `settings.options`.
absl::Status ReadDatabaseSettings(Settings& settings);

}  // namespace walpost

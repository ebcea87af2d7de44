#pragma once

#include "absl/status/statusor.h"
#include "walpost/config/options.h"

namespace walpost {

// libpq's keywords for the JDBC driver's settings, which are the keys under "database.".
absl::StatusOr<Properties> ReadConnectionSettings(const Options& database);

}  // namespace walpost

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "walpost/config/options.h"
#include "walpost/config/settings.h"

namespace walpost {

// libpq's keywords for the JDBC driver's settings, which are the keys under "database.".
absl::StatusOr<Properties> ReadConnectionSettings(const Options& database);

// How the connections of `settings.database` come by their credentials.
absl::StatusOr<std::shared_ptr<DatabaseLogin>> ReadDatabaseLogin(const Settings& settings);

}  // namespace walpost

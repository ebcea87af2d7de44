#pragma once

#include <string>

#include "absl/status/status.h"
#include "walpost/config/settings.h"

namespace walpost {

// The name that PostgreSQL takes this for in SQL: in lower case, unless it is in double quotes.
std::string FoldIdentifier(const std::string& name);

// Reads `post.processors` and `replica.identity.autoset.values`.
absl::Status ReadTableSettings(Settings& settings);

}  // namespace walpost

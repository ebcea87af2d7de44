#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/config/options.h"

namespace walpost {

// Reads the syntax of java.util.Properties from UTF-8 text. A repeated key takes its last value.
absl::StatusOr<Properties> ParseJavaProperties(absl::string_view text);

absl::StatusOr<Properties> ReadJavaProperties(const std::string& path);

}  // namespace walpost

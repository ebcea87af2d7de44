// What the process was started with, where the clouds' own libraries look for it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/json_reader.h"
#include "walpost/config/options.h"

namespace walpost {

// Trimmed. `fallback` if the variable is unset or empty.
std::string EnvironmentValue(const char* name, absl::string_view fallback = "");

// A file of one word, such as a service account's token.
absl::StatusOr<std::string> ReadTokenFile(const std::string& path);

// `base` and `path` with one slash between them.
std::string JoinUrl(absl::string_view base, absl::string_view path);

// The strings, numbers and booleans of a JSON object.
Properties ScalarMembers(const JsonValue& object);

}  // namespace walpost

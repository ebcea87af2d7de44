#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "walpost/base/json.h"
#include "walpost/base/json_reader.h"

namespace walpost {

// `value` with `change` applied to each of its strings. The names of members stay.
Json ChangeStrings(const JsonValue& value,
                   absl::FunctionRef<std::string(absl::string_view)> change);
Json ChangeStrings(const Json& json, absl::FunctionRef<std::string(absl::string_view)> change);

}  // namespace walpost

// Sizes and durations as people read and type them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace walpost {

// Such as "512 B" or "1.5 GiB".
std::string FormatSize(double bytes);
// Its two largest units, such as "3d 4h" or "45s".
std::string FormatTimeSpan(absl::Duration duration);

// A number and a unit, such as "1.5GB", or bytes alone. As in PostgreSQL, a kB is 1024 bytes.
std::optional<int64_t> ParseSize(absl::string_view text);
// A number and a unit from "ms" to "d", or seconds alone.
std::optional<absl::Duration> ParseDuration(absl::string_view text);

// A time since 1970 in ISO 8601, to the second.
std::string FormatUtc(int64_t time_us);

}  // namespace walpost

// Reads PostgreSQL's text for dates, times and intervals. Each is empty for malformed text.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/time/civil_time.h"

namespace walpost {

inline constexpr int64_t kSecondUs = 1'000'000;
inline constexpr int64_t kDayUs = 86'400 * kSecondUs;
inline constexpr absl::CivilDay kEpochDay(1970, 1, 1);

// PostgreSQL's timestamps outrun a 64-bit count of microseconds since 1970.
struct Moment {
  static constexpr Moment Of(int64_t day, int64_t micros) {
    const int64_t carry = micros / kDayUs - (micros % kDayUs < 0 ? 1 : 0);
    return {day + carry, (micros % kDayUs + kDayUs) % kDayUs};
  }

  int64_t day = 0;     // Since 1970.
  int64_t micros = 0;  // Since midnight.
};

struct TimeOfDay {
  int64_t micros = 0;       // Since midnight, up to and including 24:00.
  int64_t zone_micros = 0;  // Ahead of UTC.
};

// The parts of the clock share one sign.
struct Interval {
  int64_t years = 0;
  int64_t months = 0;
  int64_t days = 0;
  int64_t hours = 0;
  int64_t minutes = 0;
  int64_t micros = 0;
};

// A date with an optional time and zone, in UTC. The infinities are the caller's affair.
std::optional<Moment> ParseMoment(absl::string_view text);
// A time with an optional zone.
std::optional<TimeOfDay> ParseTimeOfDay(absl::string_view text);
// Such as "1 year -2 mons +3 days -04:05:06.7".
std::optional<Interval> ParseInterval(absl::string_view text);

}  // namespace walpost

// What TimezoneConverter does to one value.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/base/arena.h"
#include "walpost/model/schema.h"

namespace walpost {

// An offset such as +05:30, or a name in the system's time zone database.
std::optional<absl::TimeZone> FindTimeZone(absl::string_view name);

class ZoneShift {
 public:
  // Unset if the field does not hold a time that can be moved. `in_source` says that it is one of
  // the block `source`, whose times have no logical type.
  static std::optional<ZoneShift> For(const Field& field, bool in_source);

  // `value` is not null. `now_ms` decides the offset of a time that has no date.
  Value Apply(const Value& value, absl::TimeZone zone, int64_t now_ms, Arena& arena) const;

 private:
  enum class Kind {
    kZonedTimestamp,  // The same instant, written with the zone's offset.
    kZonedTime,
    kLocal,    // A reading of the zone's clock, which becomes the instant.
    kInstant,  // An instant, which becomes the reading of the zone's clock.
  };

  ZoneShift(Kind kind, int64_t per_second) : kind_(kind), per_second_(per_second) {}

  Kind kind_;
  int64_t per_second_;
};

}  // namespace walpost

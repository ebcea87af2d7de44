#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace walpost {

// Time, and the stop request that ends every wait. Logic reads neither in any other way, so the
// simulator can replace both. Any thread may call.
class Clock {
 public:
  virtual ~Clock() = default;

  // Never goes back. Its origin means nothing.
  virtual absl::Time Now() const = 0;
  // The wall clock, since 1970.
  virtual int64_t WallTimeUs() const = 0;
  // May return early.
  virtual void Sleep(absl::Duration duration) const = 0;
  virtual bool stop_requested() const = 0;
  // False if the stop is for a pause or a restart, which must keep the slot.
  virtual bool stop_is_for_good() const { return true; }
};

}  // namespace walpost

#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace walpost {

// The clocks and the stop request, which the simulator replaces. Any thread may call.
class Host {
 public:
  virtual ~Host() = default;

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

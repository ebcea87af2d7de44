#pragma once

#include <atomic>

#include "walpost/base/clock.h"

namespace walpost {

// The time of `parent` without its stop request, for the work that follows Ctrl-C. Any thread may
// call.
class UnstoppedClock final : public Clock {
 public:
  explicit UnstoppedClock(const Clock& parent) : parent_(parent) {}

  // For a while in which there is nothing to finish.
  void PassOnStops(bool passes_on) { passes_on_ = passes_on; }
  bool interrupted() const { return parent_.stop_requested(); }

  absl::Time Now() const override { return parent_.Now(); }
  int64_t WallTimeUs() const override { return parent_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override { parent_.Sleep(duration); }
  bool stop_requested() const override { return passes_on_ && interrupted(); }

 private:
  const Clock& parent_;
  std::atomic<bool> passes_on_ = false;
};

}  // namespace walpost

#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/time/time.h"
#include "walpost/base/clock.h"

namespace walpost {

// The pauses between attempts. They double from `first` up to `longest`, and each is shortened by
// up to a quarter, so that relays which failed together do not come back together. The jitter is
// seeded from the clock, so a simulation repeats exactly. One thread.
class Backoff {
 public:
  Backoff(const Clock& clock, absl::Duration first, absl::Duration longest)
      : clock_(clock),
        first_(first),
        longest_(longest),
        next_(first),
        random_(clock.WallTimeUs()) {}

  absl::Duration Next() {
    random_ = random_ * 6364136223846793005 + 1442695040888963407;  // Knuth's MMIX generator.
    const absl::Duration pause = next_ - next_ * static_cast<int64_t>(random_ >> 56) / 1024;
    next_ = std::min(2 * next_, longest_);
    return pause;
  }
  void Sleep() { clock_.Sleep(Next()); }
  void Reset() { next_ = first_; }

 private:
  const Clock& clock_;
  absl::Duration first_;
  absl::Duration longest_;
  absl::Duration next_;
  uint64_t random_;
};

}  // namespace walpost

#pragma once

#include <algorithm>
#include <vector>

#include "absl/time/time.h"

namespace walpost {

// The times in which some key got nothing new. Keys count one by one, because a lost broker stops
// only the partitions that it led.
class Pauses {
 public:
  struct Pause {
    absl::Time start;
    absl::Duration length;
    bool ended = false;
  };

  // A key may go without for `shortest`.
  Pauses(int keys, absl::Duration shortest, absl::Time now)
      : shortest_(shortest), latest_(keys, now) {}

  void Look(absl::Time now) {
    const absl::Time oldest = *std::min_element(latest_.begin(), latest_.end());
    const bool paused = now - oldest > shortest_;
    if (paused && !is_paused()) all_.push_back({oldest});
    if (!is_paused()) return;
    all_.back().length = now - all_.back().start;
    all_.back().ended = !paused;
  }

  void Progress(int key, absl::Time now) {
    Look(now);
    latest_[key] = now;
    Look(now);
  }

  bool is_paused() const { return !all_.empty() && !all_.back().ended; }
  const std::vector<Pause>& all() const { return all_; }

 private:
  absl::Duration shortest_;
  std::vector<absl::Time> latest_;
  std::vector<Pause> all_;
};

}  // namespace walpost

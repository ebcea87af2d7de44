#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>

#include "absl/time/time.h"

namespace walpost {

// Keeps a connector within the brokers' quota. It outlives producers. One thread.
//
// A broker answers a request that is over the quota at once, names a pause, and reads nothing more
// from that connection until the pause is over. librdkafka does not wait: its next requests time
// out, and it sends them again on a new connection, which the broker does read. So we wait, and we
// keep so few bytes unconfirmed that pauses stay well below the timeouts of requests and
// transactions.
class Throttle {
 public:
  void OnPause(absl::Time now, absl::Duration pause, size_t unconfirmed_bytes) {
    if (pause <= absl::ZeroDuration()) return;
    until_ = std::max(until_, now + pause);
    if (pause > kShortPause) confirmed_bytes_ = 0;
    if (pause > 2 * kShortPause) {
      const auto excess = static_cast<size_t>(pause / kShortPause);
      limit_bytes_ = std::max(kSmallestLimit, std::min(limit_bytes_, unconfirmed_bytes) / excess);
    }
  }

  // The limit grows while it is what slows the relay, so that a raised quota comes to be used.
  void OnConfirmed(size_t size_bytes) {
    if (!limit_reached_ || (confirmed_bytes_ += size_bytes) < limit_bytes_) return;
    limit_bytes_ += limit_bytes_ / 4;
    confirmed_bytes_ = 0;
    limit_reached_ = false;
  }

  // One record is admitted whatever its size.
  bool Admits(absl::Time now, size_t unconfirmed_bytes, size_t size_bytes) {
    if (now < until_) return false;
    if (unconfirmed_bytes == 0 || unconfirmed_bytes + size_bytes <= limit_bytes_) return true;
    limit_reached_ = true;
    return false;
  }

  // The end of the latest pause.
  absl::Time until() const { return until_; }

 private:
  static constexpr absl::Duration kShortPause = absl::Seconds(1);
  static constexpr size_t kSmallestLimit = 8 << 10;

  absl::Time until_ = absl::InfinitePast();
  size_t limit_bytes_ = std::numeric_limits<size_t>::max();
  size_t confirmed_bytes_ = 0;  // Since the limit last changed.
  bool limit_reached_ = false;
};

}  // namespace walpost

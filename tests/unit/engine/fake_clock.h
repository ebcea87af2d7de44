#pragma once

#include "walpost/base/clock.h"

namespace walpost {

// Time passes only in Sleep().
class FakeClock : public Clock {
 public:
  absl::Time Now() const override { return now_; }
  int64_t WallTimeUs() const override { return absl::ToUnixMicros(now_); }
  void Sleep(absl::Duration duration) const override { now_ += duration; }
  bool stop_requested() const override { return now_ >= stop_at_; }

  absl::Duration elapsed() const { return now_ - absl::UnixEpoch(); }
  void StopAfter(absl::Duration duration) { stop_at_ = now_ + duration; }

 private:
  mutable absl::Time now_ = absl::UnixEpoch();
  absl::Time stop_at_ = absl::InfiniteFuture();
};

}  // namespace walpost

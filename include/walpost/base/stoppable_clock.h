#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "walpost/base/clock.h"

namespace walpost {

// The clock of one thread's work. It stops when its parent does, and can be stopped alone. Any
// thread may call.
class StoppableClock final : public Clock {
 public:
  explicit StoppableClock(const Clock& parent) : parent_(parent) {}

  void RequestStop(bool for_good = true) {
    const std::lock_guard lock(mutex_);
    for_good_ = for_good;
    stopping_ = true;
    stopped_.notify_all();
  }
  void ClearStop() { stopping_ = false; }

  // Sleeps in real time, but wakes at once for RequestStop(). Returns stop_requested().
  bool WaitForStop(absl::Duration duration) {
    std::unique_lock lock(mutex_);
    stopped_.wait_for(lock, absl::ToChronoMicroseconds(duration),
                      [this] { return stopping_.load(); });
    return stop_requested();
  }

  // Whether anyone has looked for a stop request since the last call. Every wait does, so a thread
  // that never looks is stuck.
  bool TakeSignOfLife() { return asked_.exchange(false); }

  absl::Time Now() const override { return parent_.Now(); }
  int64_t WallTimeUs() const override { return parent_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override { parent_.Sleep(duration); }
  bool stop_requested() const override {
    asked_.store(true, std::memory_order_relaxed);
    return stopping_ || parent_.stop_requested();
  }
  bool stop_is_for_good() const override {
    return stopping_ ? for_good_.load() : parent_.stop_is_for_good();
  }

 private:
  const Clock& parent_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> for_good_ = false;
  mutable std::atomic<bool> asked_ = false;
};

// Returns false, early, if a stop is requested.
inline bool SleepUnlessStopped(absl::Duration duration, const Clock& clock) {
  // In slices, because a signal wakes only the one thread that it goes to.
  const absl::Time end = clock.Now() + duration;
  while (!clock.stop_requested() && clock.Now() < end)
    clock.Sleep(std::min(end - clock.Now(), absl::Milliseconds(100)));
  return !clock.stop_requested();
}

}  // namespace walpost

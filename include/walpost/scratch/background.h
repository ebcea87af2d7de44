#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "walpost/base/stoppable_clock.h"

namespace walpost {

// The time of `parent` without its stop request, for the work that follows Ctrl-C.
class UnstoppedClock final : public Clock {
 public:
  explicit UnstoppedClock(const Clock& parent) : parent_(parent) {}

  absl::Time Now() const override { return parent_.Now(); }
  int64_t WallTimeUs() const override { return parent_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override { parent_.Sleep(duration); }
  bool stop_requested() const override { return false; }

 private:
  const Clock& parent_;
};

// Work on a thread of its own, which ends when its clock asks for a stop.
class Background {
 public:
  Background(const Clock& clock, std::function<absl::Status(const Clock&)> work)
      : clock_(clock), thread_([this, work = std::move(work)] {
          outcome_ = work(clock_);
          ended_ = true;
        }) {}
  ~Background() { Stop().IgnoreError(); }

  bool ended() const { return ended_; }
  absl::Status Stop() {
    clock_.RequestStop();
    if (thread_.joinable()) thread_.join();
    return outcome_;
  }

 private:
  StoppableClock clock_;
  absl::Status outcome_;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace walpost

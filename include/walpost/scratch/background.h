#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "walpost/base/stoppable_clock.h"

namespace walpost {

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

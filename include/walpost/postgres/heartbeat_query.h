#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "walpost/base/clock.h"
#include "walpost/config/settings.h"

namespace walpost {

// Runs heartbeat.action.query at each heartbeat interval for as long as it lives, on a thread and a
// connection of its own: the query may wait on locks or fail, and the relay must not.
class HeartbeatQuery : private Clock {
 public:
  HeartbeatQuery(const Settings& settings, const Clock& clock);
  ~HeartbeatQuery() override;

 private:
  // The connection's view of the process, in which this object's end is a stop request.
  absl::Time Now() const override { return clock_.Now(); }
  int64_t WallTimeUs() const override { return clock_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override;
  bool stop_requested() const override;

  void Run();

  const Settings& settings_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  mutable std::condition_variable ended_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace walpost

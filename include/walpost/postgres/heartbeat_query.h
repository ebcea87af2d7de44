#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "walpost/config/settings.h"
#include "walpost/relay/host.h"

namespace walpost {

// Runs heartbeat.action.query at each heartbeat interval for as long as it lives, on a thread and a
// connection of its own: the query may wait on locks or fail, and the relay must not.
class HeartbeatQuery : private Host {
 public:
  HeartbeatQuery(const Settings& settings, const Host& host);
  ~HeartbeatQuery() override;

 private:
  // The connection's view of the process, in which this object's end is a stop request.
  absl::Time Now() const override { return host_.Now(); }
  int64_t WallTimeUs() const override { return host_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override;
  bool stop_requested() const override;

  void Run();

  const Settings& settings_;
  const Host& host_;
  mutable std::mutex mutex_;
  mutable std::condition_variable ended_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace walpost

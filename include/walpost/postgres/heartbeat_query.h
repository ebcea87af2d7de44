#pragma once

#include <thread>

#include "walpost/base/stoppable_clock.h"
#include "walpost/config/settings.h"

namespace walpost {

// Runs heartbeat.action.query at each heartbeat interval for as long as it lives, on a thread and a
// connection of its own: the query may wait on locks or fail, and the relay must not.
class HeartbeatQuery {
 public:
  HeartbeatQuery(const Settings& settings, const Clock& clock);
  ~HeartbeatQuery();

 private:
  void Run();

  const Settings& settings_;
  StoppableClock clock_;
  std::thread thread_;
};

}  // namespace walpost

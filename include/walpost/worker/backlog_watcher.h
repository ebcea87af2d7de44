#pragma once

#include <memory>
#include <thread>

#include "walpost/base/stoppable_clock.h"
#include "walpost/config/settings.h"
#include "walpost/engine/connector_status.h"

namespace walpost {

// Counts a polling connector's pending rows whenever its relay is late to: while it is paused, has
// failed, waits for Kafka or polls seldom. It has a thread of its own, and a connection while it
// counts. A standby counts nothing.
class BacklogWatcher {
 public:
  BacklogWatcher(std::shared_ptr<const Settings> settings, ConnectorStatus& status,
                 const Clock& clock);
  ~BacklogWatcher();

  const std::shared_ptr<const Settings>& settings() const { return settings_; }

 private:
  void Watch();

  const std::shared_ptr<const Settings> settings_;
  ConnectorStatus& status_;
  StoppableClock clock_;
  std::thread thread_;
};

}  // namespace walpost

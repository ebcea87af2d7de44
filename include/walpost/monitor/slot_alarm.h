#pragma once

#include <string>

#include "absl/time/time.h"
#include "walpost/monitor/health.h"

namespace walpost {

// Logs that a connector's slot is running out or lost, which its relay cannot see while it is
// paused or waits for Kafka. One thread.
class SlotAlarm {
 public:
  void Observe(const std::string& connector, const Health& health, absl::Time now);

 private:
  absl::Time next_warning_ = absl::InfinitePast();
  bool told_loss_ = false;
};

}  // namespace walpost

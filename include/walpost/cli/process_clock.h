#pragma once

#include "walpost/base/clock.h"

namespace walpost {

// The real clocks. SIGTERM and SIGINT request a stop; a second one ends the process at once.
class ProcessClock : public Clock {
 public:
  ProcessClock();

  // From now on a closed terminal requests a stop too, unless under nohup.
  static void StopAtHangUp();

  absl::Time Now() const override;
  int64_t WallTimeUs() const override;
  void Sleep(absl::Duration duration) const override;
  bool stop_requested() const override;
};

}  // namespace walpost

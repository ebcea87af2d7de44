#pragma once

#include "walpost/relay/host.h"

namespace walpost {

// The real clocks. SIGTERM and SIGINT request a stop; a second one ends the process at once.
class ProcessHost : public Host {
 public:
  ProcessHost();

  absl::Time Now() const override;
  int64_t WallTimeUs() const override;
  void Sleep(absl::Duration duration) const override;
  bool stop_requested() const override;
};

}  // namespace walpost

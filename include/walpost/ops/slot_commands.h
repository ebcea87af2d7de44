// The commands that watch slots and retire them. Each returns the process's exit code.
#pragma once

#include <string>

#include "walpost/config/load.h"
#include "walpost/ops/slot_report.h"
#include "walpost/ops/watch.h"

namespace walpost {

struct SlotsOptions {
  std::string dsn;
  std::string slot;    // Empty: all.
  std::string listen;  // If set, serve metrics there instead of reporting.
  WatchOptions watch;
  SlotLimits limits;
};

int SlotsCommand(const SlotsOptions& options, const Clock& clock);
int StatusCommand(const ConfigSources& sources, const WatchOptions& options, const Clock& clock);
// Unless `confirmed`, it asks on standard input.
int DropCommand(const ConfigSources& sources, bool confirmed, const Clock& clock);

}  // namespace walpost

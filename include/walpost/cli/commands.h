// Each command loads the config, does its work in a lower layer, prints the result, and returns the
// process's exit code.
#pragma once

#include <string>

#include "walpost/cli/watch.h"
#include "walpost/monitor/slot_findings.h"
#include "walpost/ops/outbox_commands.h"
#include "walpost/worker/worker.h"

namespace walpost {

struct SlotsOptions {
  std::string dsn;
  std::string slot;    // Empty: all.
  std::string listen;  // If set, serve metrics there instead of reporting.
  WatchOptions watch;
  SlotLimits limits;
};

int RunCommand(const RunOptions& options, const ConfigSources& common, const Clock& clock);
int CheckCommand(const ConfigSources& sources, Format format, bool show_payload,
                 const Clock& clock);
int SlotsCommand(const SlotsOptions& options, const Clock& clock);
// Unless `confirmed`, it asks on standard input.
int DropCommand(const ConfigSources& sources, bool confirmed, const Clock& clock);
int VerifyCommand(const ConfigSources& sources, const VerifyArguments& arguments, Format format,
                  const Clock& clock);
int ReplayCommand(const ConfigSources& sources, const ReplayArguments& arguments, Format format,
                  const Clock& clock);
int PruneCommand(const ConfigSources& sources, const PruneArguments& arguments, Format format,
                 const Clock& clock);

}  // namespace walpost

// Each command loads the config, does its work in a lower layer, prints the result, and returns the
// process's exit code.
#pragma once

#include <optional>
#include <string>

#include "walpost/cli/watch.h"
#include "walpost/monitor/slot_findings.h"
#include "walpost/ops/backfill.h"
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
int StatusCommand(const ConfigSources& sources, const WatchOptions& options, const Clock& clock);
int SlotsCommand(const SlotsOptions& options, const Clock& clock);
int SkipCommand(const ConfigSources& sources, const std::string& id, const Clock& clock);
// With no `send_as`, the changes are left out.
int DecideCommand(const ConfigSources& sources, const std::string& table,
                  const std::string& send_as, const Clock& clock);
int RecoverCommand(const ConfigSources& sources, std::optional<Remedy> remedy, const Clock& clock);
// Unless `confirmed`, it asks on standard input.
int DropCommand(const ConfigSources& sources, bool confirmed, const Clock& clock);
int VerifyCommand(const ConfigSources& sources, const VerifyArguments& arguments, Format format,
                  const Clock& clock);
int ReplayCommand(const ConfigSources& sources, const ReplayArguments& arguments, Format format,
                  const Clock& clock);
int BackfillCommand(const ConfigSources& sources, const BackfillArguments& arguments, Format format,
                    const Clock& clock);
int PruneCommand(const ConfigSources& sources, const PruneArguments& arguments, Format format,
                 const Clock& clock);

}  // namespace walpost

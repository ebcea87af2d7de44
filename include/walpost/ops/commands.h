// The commands. Each returns the process's exit code. Reports go to standard output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "walpost/base/clock.h"
#include "walpost/config/load.h"
#include "walpost/feed/recover.h"

namespace walpost {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitProtectingData = 3;

int CheckCommand(const ConfigSources& sources, bool json, bool show_payload, const Clock& clock);
int SkipCommand(const ConfigSources& sources, const std::string& id, const Clock& clock);
int RecoverCommand(const ConfigSources& sources, std::optional<Remedy> remedy, const Clock& clock);

int ExitCodeOf(const absl::Status& status);
// Log the error and return its exit code.
int ExitForConfig(const absl::Status& status);
int ExitFor(const absl::Status& status);

}  // namespace walpost

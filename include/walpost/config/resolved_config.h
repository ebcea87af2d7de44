// The two steps of LoadSettings(), for a caller that repeats the second.
#pragma once

#include "walpost/config/connector_file.h"
#include "walpost/config/load.h"

namespace walpost {

struct ResolvedConfig {
  RawConfig raw;  // With the worker's keys inherited, current names, and the providers' values.
  Properties worker_file;
  Settings settings;  // Only what is known by now: the masked keys, credentials and limits.
};

// Reads the files and asks the providers. With `unresolved`, a key whose reference is at fault is
// moved there, with the message, and the rest goes on.
absl::StatusOr<ResolvedConfig> ResolveConfig(const ConfigSources& sources,
                                             const SecretStores& stores,
                                             Properties* unresolved = nullptr);

absl::StatusOr<Settings> ReadSettings(ResolvedConfig config, const ConfigSources& sources);

absl::Status CheckBrokersAreNamed(const RawConfig& raw, const Settings& settings);

}  // namespace walpost

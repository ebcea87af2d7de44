// From users' files and flags to validated settings.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"

namespace walpost {

struct ConfigSources {
  std::string connector_path;
  std::string worker_path;             // Optional.
  std::string bootstrap_servers;       // Optional; wins over the files.
  std::vector<std::string> overrides;  // "KEY=VALUE", applied before providers are resolved.
  // Judge the file alone: no broker address is needed, and providers are left unresolved.
  bool offline = false;
};

// Every failure is a config fault that names the key or the file, and the cure.
absl::StatusOr<Settings> LoadSettings(const ConfigSources& sources);

// Warnings for the keys that nothing has read, with the nearest known key, or an error for one that
// walpost refuses. Call it after the pipeline has read its keys.
absl::StatusOr<std::vector<std::string>> ReviewUnreadKeys(const Settings& settings);

}  // namespace walpost

// From users' files and flags to validated settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/secret_stores.h"
#include "walpost/config/settings.h"

namespace walpost {

// What the providers in a posted config may read, beside what the worker file lists for them.
struct Allowance {
  std::vector<std::string> paths;
  std::vector<Regex> variables;
  std::vector<Regex> secrets;         // Each matches ALIAS:PATH.
  std::vector<Regex> identity_hosts;  // See IdentityLimits.
};

struct ConfigSources {
  std::string connector_path;
  std::string worker_path;             // Optional.
  std::string bootstrap_servers;       // Optional; wins over the files.
  std::vector<std::string> overrides;  // "KEY=VALUE", applied before providers are resolved.
  // Judge the file alone: no broker address is needed, and providers are left unresolved.
  bool offline = false;
  // Stands in for the file's text. Pass it through CheckReferences() first: see posted.h.
  std::optional<Properties> posted;
  Allowance allowance;
  // The files as they were read earlier. Without these, they are read now.
  std::optional<std::string> connector_text;
  std::optional<std::string> worker_text;
};

// Empty if there is no worker file.
absl::StatusOr<Properties> ReadWorkerFile(const ConfigSources& sources);

// Every failure is a config fault that names the key or the file, and the cure, apart from
// kNoAnswer while a secret store is down, and kStop.
absl::StatusOr<Settings> LoadSettings(const ConfigSources& sources,
                                      const SecretStores& stores = {});

// The brokers and the login of a connector that names none of its own. Only `client` is filled in.
absl::StatusOr<KafkaSettings> LoadWorkersKafka(const ConfigSources& sources,
                                               const SecretStores& stores);

// Warnings for the keys that nothing has read, with the nearest known key, or an error for one that
// walpost refuses. Call it after the pipeline has read its keys.
absl::StatusOr<std::vector<std::string>> ReviewUnreadKeys(const Settings& settings);

}  // namespace walpost

// The files behind `walpost run`: which there are, and what they say at one moment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/load.h"

namespace walpost {

// `arguments`, with each folder replaced by the connector files directly in it. Hidden files and
// the worker's own file are none.
absl::StatusOr<std::vector<std::string>> ListConnectorFiles(
    const std::vector<std::string>& arguments, const std::string& worker_path);

// Whether the file was deleted. If its folder is missing too, a volume may only be unmounted.
bool WasRemoved(const std::string& path);

struct ConfigFiles {
  // A pipe can be read only once, so its text is taken from `earlier`, if there is that.
  static absl::StatusOr<ConfigFiles> Read(const ConfigSources& sources, const ConfigFiles* earlier,
                                          const Clock& clock);

  // Whether they give the same keys and values, however these are laid out or commented.
  bool SaySameAs(const ConfigFiles& other, const ConfigSources& sources) const;
  ConfigSources Pin(ConfigSources sources) const;

  std::optional<std::string> connector;  // None for a config that came over the REST API.
  std::optional<std::string> worker;
  int64_t written_us = 0;  // See ConfigWrittenAt().
};

}  // namespace walpost

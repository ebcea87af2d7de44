#include "walpost/ops/loaded_config.h"

#include <sys/stat.h>

#include <optional>

#include "absl/algorithm/container.h"

namespace walpost {
namespace {

std::optional<int64_t> ModifiedAt(const std::string& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  return absl::ToUnixMicros(absl::TimeFromTimespec(file.st_mtim));
}

}  // namespace

int64_t ConfigWrittenAt(const ConfigSources& sources, const Clock& clock) {
  if (absl::c_any_of(sources.overrides, ShapesStream)) return clock.WallTimeUs();
  return ModifiedAt(sources.connector_path).value_or(clock.WallTimeUs());
}

LoadedConfig DescribeLoadedConfig(const ConfigSources& sources, const Settings& settings,
                                  int64_t written_us, const Clock& clock) {
  const uint64_t digest = DigestOfConfig(settings.masked);
  // A config that comes over the REST API is saved after it is loaded, and replaced only by
  // another.
  if (sources.posted) return {{digest, ConfigWrittenAt(sources, clock)}};
  const auto has_changed = [path = sources.connector_path, written_us] {
    return ModifiedAt(path).value_or(0) > written_us;
  };
  return {{digest, written_us}, has_changed};
}

}  // namespace walpost

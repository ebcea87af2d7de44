#include "walpost/worker/config_files.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/connector_file.h"
#include "walpost/config/java_properties.h"
#include "walpost/config/text_file.h"
#include "walpost/ops/loaded_config.h"

namespace walpost {
namespace {

namespace fs = std::filesystem;

bool IsConnectorFile(const fs::path& file, const std::string& worker_path) {
  const fs::path extension = file.extension();
  std::error_code ignored;
  return (extension == ".json" || extension == ".properties" || extension == ".yaml" ||
          extension == ".yml") &&
         !file.filename().string().starts_with('.') && !fs::is_directory(file, ignored) &&
         !fs::equivalent(file, worker_path, ignored);
}

absl::StatusOr<std::string> ReadAgain(const std::string& path,
                                      const std::optional<std::string>& earlier) {
  std::error_code ignored;
  if (earlier && fs::is_other(path, ignored)) return *earlier;
  return ReadTextFile(path);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListConnectorFiles(
    const std::vector<std::string>& arguments, const std::string& worker_path) {
  std::vector<std::string> paths;
  for (const std::string& argument : arguments) {
    std::error_code error;
    if (!fs::is_directory(argument, error)) {
      paths.push_back(argument);
      continue;
    }
    std::set<std::string> files;
    for (fs::directory_iterator entry(argument, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      if (IsConnectorFile(entry->path(), worker_path)) files.insert(entry->path());
    }
    if (error)
      return absl::InvalidArgumentError(
          absl::StrCat("cannot list ", argument, ": ", error.message()));
    paths.insert(paths.end(), files.begin(), files.end());
  }
  return paths;
}

bool WasRemoved(const std::string& path) {
  std::error_code ignored;
  const fs::path file = fs::absolute(path, ignored);
  return fs::status(file, ignored).type() == fs::file_type::not_found &&
         fs::is_directory(file.parent_path(), ignored);
}

absl::StatusOr<ConfigFiles> ConfigFiles::Read(const ConfigSources& sources,
                                              const ConfigFiles* earlier, const Clock& clock) {
  ConfigFiles files = earlier != nullptr ? *earlier : ConfigFiles();
  files.written_us = ConfigWrittenAt(sources, clock);
  if (!sources.posted) {
    ASSIGN_OR_RETURN(files.connector, ReadAgain(sources.connector_path, files.connector));
  }
  if (!sources.worker_path.empty()) {
    ASSIGN_OR_RETURN(files.worker, ReadAgain(sources.worker_path, files.worker));
  }
  return files;
}

bool ConfigFiles::SaySameAs(const ConfigFiles& other, const ConfigSources& sources) const {
  if (worker != other.worker) {
    const absl::StatusOr<Properties> own = ParseJavaProperties(worker.value_or(""));
    if (!own.ok() || own != ParseJavaProperties(other.worker.value_or(""))) return false;
  }
  if (connector == other.connector) return true;
  const absl::StatusOr<RawConfig> own =
      ParseConnectorFile(connector.value_or(""), sources.connector_path);
  const absl::StatusOr<RawConfig> others =
      ParseConnectorFile(other.connector.value_or(""), sources.connector_path);
  return own.ok() && others.ok() && own->connector == others->connector &&
         own->worker == others->worker && own->offset_name == others->offset_name;
}

ConfigSources ConfigFiles::Pin(ConfigSources sources) const {
  sources.connector_text = connector;
  sources.worker_text = worker;
  return sources;
}

}  // namespace walpost

// The connectors that were registered over the REST API, one file each. docs/reference/rest-api.md
// gives the format. One thread at a time.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/options.h"
#include "walpost/monitor/health.h"

namespace walpost {

struct SavedConnector {
  std::string name;
  TargetState target = TargetState::kRunning;
  Properties config;
  absl::Status fault;  // Why its file cannot be read.
};

class ConnectorStore {
 public:
  // Makes `state_directory`/connectors for its owner alone, and keeps other processes out of it.
  static absl::StatusOr<std::unique_ptr<ConnectorStore>> Open(const std::string& state_directory);
  ConnectorStore(const ConnectorStore&) = delete;
  ~ConnectorStore();

  // Call it once, first. A file that cannot be read is listed under its own name, with its fault.
  std::vector<SavedConnector> Load();

  const std::string& directory() const { return directory_; }
  // The connector's file, or the one that it would get now.
  std::string PathOf(const std::string& name) const;
  // These are atomic, and on disk when they return.
  absl::Status Save(const SavedConnector& connector);
  absl::Status Remove(const std::string& name);

 private:
  ConnectorStore(std::string directory, int handle)
      : directory_(std::move(directory)), handle_(handle) {}

  const std::string directory_;
  const int handle_;
  std::map<std::string, std::string> paths_;
};

}  // namespace walpost

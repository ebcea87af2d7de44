#pragma once

#include <string>
#include <vector>

#include "walpost/base/clock.h"
#include "walpost/config/load.h"
#include "walpost/worker/command_routes.h"

namespace walpost {

inline constexpr char kDefaultListen[] = "127.0.0.1:8083";

struct RunOptions {
  std::vector<std::string> connector_paths;
  std::string listen;
  std::string state_directory;
  std::string token_path;
  std::vector<std::string> host_names;
  std::vector<std::string> allowed_paths;
  std::vector<std::string> allowed_variables;
  std::vector<std::string> allowed_secrets;
  std::vector<std::string> identity_hosts;
  std::string log_format;
  bool debezium_metrics = false;
  bool no_retry = false;
  bool show_secrets = false;
};

// `walpost run`. An error means that nothing was started. Otherwise it returns, once it has
// stopped, how each connector from a file has ended; they have logged that themselves.
absl::StatusOr<std::vector<absl::Status>> RunWorker(const RunOptions& options, ConfigSources common,
                                                    CommandHandler commands, const Clock& clock);

}  // namespace walpost

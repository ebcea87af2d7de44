// How the commands that this process prints reach it again, from its own machine.
#pragma once

#include <string>

#include "walpost/base/printed_commands.h"
#include "walpost/config/load.h"
#include "walpost/http/server.h"
#include "walpost/monitor/health.h"

namespace walpost {

// Where a client on this machine finds a server that listens at `address`.
std::string LocalAddress(ListenAddress address);

// The token of `path`, or else of WALPOST_TOKEN. Empty if there is none.
absl::StatusOr<std::string> ReadToken(const std::string& path);

struct OwnAddress {
  std::string address;
  bool takes_changes = false;
  bool has_token = false;
  bool ends_at_gap = false;
  std::string token_path;  // Empty unless the token came from a file.
};

// Once the server listens.
void SetOwnAddress(OwnAddress own);

// Any thread may call the rest.
OwnAddress ReadOwnAddress();
// It goes by the file if the relay would refuse a change.
Invocation InvocationOf(const std::string& name, const ConfigSources& sources);
// In backticks, the call of /connectors/NAME/ACTION.
std::string CurlCommand(absl::string_view method, const std::string& name,
                        absl::string_view action);
// Fills in its commands, and turns a call such as "PUT /connectors/NAME/resume" into one.
void CompleteCommands(const std::string& name, const ConfigSources& sources, Health& health);

}  // namespace walpost

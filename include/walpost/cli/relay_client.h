// Has a running relay carry out a command. worker/command_routes.h is the other end.
#pragma once

#include <string>

#include "walpost/base/printed_commands.h"
#include "walpost/cli/answers.h"
#include "walpost/net/web_client.h"

namespace walpost {

struct RelayOptions {
  std::string address;  // Empty: WALPOST_RELAY, or else where `walpost run` would listen.
  std::string token_path;
};

class RelayClient {
 public:
  // Asks nothing yet. Any fault is of usage.
  static absl::StatusOr<RelayClient> Create(std::string name, RelayOptions options,
                                            const Clock& clock);

  // Fails as the command would on the connector's file, or with kNoAnswer if no relay answers. It
  // logs what the relay says of itself, each time that changes.
  absl::StatusOr<CommandAnswer> Ask(const CommandRequest& request);

  const Invocation& invocation() const { return invocation_; }

 private:
  RelayClient(std::string name, RelayOptions options, std::string url, const Clock& clock);

  absl::Status FindConnector();
  absl::StatusOr<WebReply> Send(const CommandRequest& request);
  void LearnInvocation(const JsonValue& reply);
  absl::Status FailureOf(int status, const JsonValue& reply) const;

  std::string name_;
  RelayOptions options_;
  std::string url_;
  const Clock& clock_;
  Invocation invocation_;
  bool found_ = false;
  std::string note_;
};

}  // namespace walpost

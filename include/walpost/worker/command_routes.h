// /connectors/NAME/commands/VERB: the relay carries out a command for a responder who has only the
// connector's name. cli/relay_client.h is the other end.
#pragma once

#include <functional>
#include <mutex>
#include <semaphore>
#include <utility>

#include "walpost/http/server.h"
#include "walpost/ops/command_request.h"

namespace walpost {

struct Call;
class Runner;

// Carries out a request, and gives what its command is to print. Any thread may call.
using CommandHandler = std::function<absl::StatusOr<Json>(Connector&, const CommandRequest&)>;

// The status of a reply to a command that has met a gap.
inline constexpr int kHttpGap = 422;

class CommandRoutes {
 public:
  explicit CommandRoutes(CommandHandler handler) : handler_(std::move(handler)) {}

  absl::StatusOr<HttpReply> Serve(const Call& call);

 private:
  absl::StatusOr<Json> CarryOut(const CommandRequest& request, Runner& runner, const Clock& clock);

  const CommandHandler handler_;
  // Anybody may read, and each reading takes a WAL sender, of which the relays must keep theirs.
  std::counting_semaphore<> reading_places_{2};
  std::mutex recovering_;
};

}  // namespace walpost

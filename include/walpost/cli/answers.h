// The work of the commands that take a connector's name. The same code answers in the command's own
// process, for a file, and in the relay, for a name.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "walpost/cli/output.h"
#include "walpost/monitor/slot_forecast.h"
#include "walpost/ops/command_request.h"

namespace walpost {

struct CommandAnswer {
  // Nothing if `value` is not what ToJson() makes.
  static std::optional<CommandAnswer> Read(const JsonValue& value);
  Json ToJson() const;

  Rendering rendering;
  std::optional<BackfillProgress> backfill;  // One that the command waits for.
};

// Any thread may call, each with a connector of its own.
class Answerer {
 public:
  absl::StatusOr<CommandAnswer> Answer(Connector& connector, const CommandRequest& request);

 private:
  struct Readings {
    absl::Time last;
    SlotHistory history;
  };

  absl::StatusOr<CommandAnswer> AnswerStatus(Connector& connector);

  std::mutex mutex_;
  std::map<std::string, Readings> readings_;  // By connector, for the trend of its lag.
};

}  // namespace walpost

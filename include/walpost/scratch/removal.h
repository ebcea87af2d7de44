// Removes what `walpost drill` and `walpost bench` have made, and nothing else.
#pragma once

#include <string>
#include <vector>

#include "walpost/ops/connector.h"
#include "walpost/scratch/names.h"

namespace walpost {

struct Removal {
  std::vector<std::string> found;  // When only looking.
  std::vector<std::string> removed;
  std::vector<std::string> left;       // Each with the reason.
  std::vector<std::string> unchecked;  // The hosts that could not be asked.
  std::vector<std::string> running;    // Runs that still have a session, and are left alone.
};

// For a run that has ended. It waits a while for servers that are down.
Removal RemoveRun(const DatabaseSettings& database, KafkaSink& sink, const Clock& clock,
                  const ScratchNames& names, const std::vector<std::string>& topics);

// For runs that were killed: any in the connector's database, and the topics of its own.
absl::StatusOr<Removal> CleanUp(Connector& connector, bool remove);

}  // namespace walpost

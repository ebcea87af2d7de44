// What `walpost drill` and `walpost bench` would create, and the connector that runs on it.
#pragma once

#include <string>
#include <vector>

#include "walpost/ops/connector.h"
#include "walpost/postgres/failover_check.h"
#include "walpost/scratch/names.h"

namespace walpost {

struct ScratchArguments {
  bool yes = false;
  bool cleanup = false;
  // Of the events' topic. Zero: as topic.creation.default.* says, or else the brokers.
  int partitions = 0;
  int replicas = 0;
};

struct ScratchPlan {
  ScratchNames names;
  std::string server;
  std::string database;
  std::vector<std::string> statements;
  bool failover_slot = false;
  bool exactly_once = false;
  TopicCreationGroup topic;
  std::vector<std::string> other_publications;  // They would carry the scratch table too.
  FailoverReadiness failover;                   // Of the given connector's own slot.
  bool expects_slot_copy = false;               // The standbys should get the scratch slot too.
  std::vector<std::string> warnings;
  std::vector<std::string> obstacles;  // Each with its cure. Nothing can run while there is one.
};

// Changes nothing. It refuses a connector that would itself capture the scratch table.
absl::StatusOr<ScratchPlan> PlanScratch(Connector& connector, const ScratchArguments& arguments);

// The servers, the logins and the delivery settings of `given`, and nothing else of it.
absl::StatusOr<Settings> ScratchSettings(const Settings& given, const ScratchNames& names,
                                         bool failover_slot);

// All that the principal needs, as a command of Kafka's.
std::string ScratchAcls(bool exactly_once);
// The same error, with those added if the brokers may have refused for lack of one.
absl::Status WithScratchAcls(const absl::Status& status, bool exactly_once);

}  // namespace walpost

// The commands that work on an outbox's rows. Times are as people typed them; empty means none.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walpost/base/clock.h"
#include "walpost/config/load.h"

namespace walpost {

struct VerifyArguments {
  std::string since;
  std::string until;
  int64_t most_listed = 100;
  bool repair = false;
  bool json = false;
};

struct ReplayArguments {
  std::vector<std::string> ids;
  std::vector<std::string> keys;
  std::vector<std::string> types;
  std::vector<std::string> aggregate_types;
  std::string since;
  std::string until;
  bool dead_letters = false;
  std::string topic;
  int64_t rate = 1000;
  bool yes = false;
  bool json = false;
};

struct PruneArguments {
  std::string older_than;
  int64_t batch_rows = 1000;
  bool yes = false;
  bool json = false;
};

int VerifyCommand(const ConfigSources& sources, const VerifyArguments& arguments,
                  const Clock& clock);
int ReplayCommand(const ConfigSources& sources, const ReplayArguments& arguments,
                  const Clock& clock);
int PruneCommand(const ConfigSources& sources, const PruneArguments& arguments, const Clock& clock);

}  // namespace walpost

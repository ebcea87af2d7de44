// Polling and replay in the simulated world. They share its clock and its Kafka cluster, and have a
// FakeOutbox in place of its WAL.
#pragma once

#include <cstdint>
#include <string>

namespace walpost::simulation {

struct RunOutcome {
  std::string problem;  // Empty if every promise was kept.
  int faults = 0;
};

RunOutcome PlayPolling(uint64_t seed);
RunOutcome PlayReplay(uint64_t seed);

}  // namespace walpost::simulation

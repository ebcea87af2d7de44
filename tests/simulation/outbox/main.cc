// Runs the real polling and replay feeds through seeded faults: simulate_outbox SEEDS [FIRST_SEED].
// One seed also shows its log.
#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tests/simulation/outbox/runs.h"
#include "walpost/base/log.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception ends the test as a failure.
int main(int argc, char** argv) {
  namespace simulation = walpost::simulation;
  uint64_t seeds = 0;
  uint64_t first = 0;
  if (argc < 2 || !absl::SimpleAtoi(argv[1], &seeds) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &first))) {
    std::fputs("usage: simulate_outbox SEEDS [FIRST_SEED]\n", stderr);
    return 2;
  }
  if (seeds > 1) walpost::SetLogLevel(walpost::LogLevel::kOff);
  bool kept = true;
  for (const auto& [feed, play] : {std::pair("polling", &simulation::PlayPolling),
                                   std::pair("replay", &simulation::PlayReplay)}) {
    uint64_t failed = 0;
    uint64_t faults = 0;
    for (uint64_t seed = first; seed < first + seeds; ++seed) {
      const simulation::RunOutcome outcome = play(seed);
      faults += outcome.faults;
      if (!outcome.problem.empty() && ++failed <= 10)
        absl::PrintF("seed %d: %s\n", seed, outcome.problem);
    }
    absl::PrintF("%s: %d seeds, %d faults, %d broken promises\n", feed, seeds, faults, failed);
    kept &= failed == 0;
  }
  return kept ? 0 : 1;
}

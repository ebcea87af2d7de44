// What the threads of this process use, as Linux reports it.
#pragma once

#include <cstdint>
#include <map>

#include "absl/time/time.h"

namespace walpost {

struct ProcessUsage {
  struct Thread {
    absl::Duration cpu;
    absl::Duration waited;  // For a core. Zero if the kernel does not say.
    bool of_kafka_client = false;
  };

  static ProcessUsage Read();

  // These leave out the threads that were there at `others`.
  absl::Duration CpuSince(const ProcessUsage& earlier, const ProcessUsage& others) const;
  absl::Duration BusiestSince(const ProcessUsage& earlier, const ProcessUsage& others,
                              bool with_kafka_client) const;

  absl::Duration cpu;  // With that of threads which have ended.
  std::map<int, Thread> threads;
};

int64_t ResidentBytes();

}  // namespace walpost

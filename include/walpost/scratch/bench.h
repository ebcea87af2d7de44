// `walpost bench`: measures rate and latency on the user's servers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/scratch/bottleneck.h"
#include "walpost/scratch/scratch.h"

namespace walpost {

struct BenchArguments {
  int64_t backlog_events() const;

  ScratchArguments scratch;
  absl::Duration duration = absl::Seconds(10);  // Of the steady load.
  int64_t rate = 1000;
  int64_t size_bytes = 256;
  int64_t backlog = 0;  // Zero: as many as suit their size.
};

// CPU and memory are the relay's alone.
struct BenchOutcome {
  struct Backlog {
    int64_t events = 0;
    absl::Duration cpu_per_event;
    int64_t peak_memory_bytes = 0;
    DrainFigures figures;
    Bottleneck bottleneck;
    std::optional<absl::Duration> drain_after_an_hour;
  };
  struct Steady {
    int64_t events = 0;
    double events_per_second = 0;  // As written, which may be less than was asked for.
    double cores = 0;
    // From sending COMMIT to a consumer's having the record.
    absl::Duration p50;
    absl::Duration p90;
    absl::Duration p99;
    absl::Duration longest;
  };

  BenchArguments arguments;
  int partitions = 0;
  std::optional<Backlog> backlog;
  std::optional<Steady> steady;
  std::string failure;
  Removal removal;
};

absl::Status CheckArguments(const BenchArguments& arguments);

// It always removes what it made.
BenchOutcome RunBench(Connector& connector, const ScratchPlan& plan,
                      const BenchArguments& arguments, const ShowEntry& show);

}  // namespace walpost

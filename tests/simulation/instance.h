// One relay process in the simulated world: a host, a source and a sink that can lose data the way
// the real ones can. Time passes, and faults strike, inside their calls.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "tests/simulation/world.h"
#include "walpost/base/clock.h"
#include "walpost/ports/database.h"
#include "walpost/ports/journal_store.h"
#include "walpost/ports/record_sink.h"

namespace walpost::simulation {

class Process : public Clock {
 public:
  // `director` moves the world on at each step of this process.
  Process(World& world, std::function<void(Process&)> director)
      : world(world), pid(++world.processes), director_(std::move(director)) {}

  absl::Time Now() const override { return world.now; }
  int64_t WallTimeUs() const override { return absl::ToUnixMicros(world.now); }
  void Sleep(absl::Duration duration) const override { const_cast<Process*>(this)->Step(duration); }
  bool stop_requested() const override { return terminated || killed; }

  // Lets `duration` pass. False once the process is killed, after which it can touch nothing.
  bool Step(absl::Duration duration = absl::Milliseconds(1)) {
    world.now += duration;
    if (!killed) director_(*this);
    return !killed;
  }

  World& world;
  const int pid;
  bool terminated = false;
  bool killed = false;

 private:
  std::function<void(Process&)> director_;
};

class Sink : public RecordSink, public JournalStore {};

std::unique_ptr<walpost::Database> MakeSource(Process& process);
std::unique_ptr<Sink> MakeSink(Process& process);

}  // namespace walpost::simulation

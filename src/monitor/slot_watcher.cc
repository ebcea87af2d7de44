#include "walpost/monitor/slot_watcher.h"

#include <utility>

namespace walpost {

SlotWatcher::SlotWatcher(Opener open, std::string name, absl::Duration period, const Clock& clock)
    : clock_(clock), thread_([this, open = std::move(open), name = std::move(name), period] {
        Watch(open, name, period);
      }) {}

SlotWatcher::~SlotWatcher() {
  clock_.RequestStop();
  thread_.join();
}

absl::StatusOr<ServerSlots> SlotWatcher::Latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void SlotWatcher::Watch(const Opener& open, const std::string& name, absl::Duration period) {
  absl::StatusOr<Connection> connection;
  do {
    if (!connection.ok()) connection = open(clock_);
    absl::StatusOr<ServerSlots> reading =
        connection.ok() ? ReadSlots(*connection, name) : connection.status();
    if (!reading.ok()) connection = reading.status();
    const std::lock_guard lock(mutex_);
    latest_ = std::move(reading);
  } while (!clock_.WaitForStop(period));
}

}  // namespace walpost

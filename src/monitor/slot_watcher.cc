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

absl::StatusOr<ServerSlots> SlotWatcher::Latest(absl::string_view name) const {
  const std::lock_guard lock(mutex_);
  absl::StatusOr<ServerSlots> server = latest_;
  for (const SlotFigures& slot : slots_) {
    if (server.ok() && (name.empty() || slot.name == name)) server->slots.push_back(slot);
  }
  return server;
}

void SlotWatcher::Watch(const Opener& open, const std::string& name, absl::Duration period) {
  absl::StatusOr<Connection> connection;
  do {
    if (!connection.ok()) connection = open(clock_);
    absl::StatusOr<ServerSlots> reading =
        connection.ok() ? ReadSlots(*connection, name) : connection.status();
    if (!reading.ok()) connection = reading.status();
    const std::lock_guard lock(mutex_);
    if (reading.ok()) slots_ = std::exchange(reading->slots, {});
    latest_ = std::move(reading);
  } while (!clock_.WaitForStop(period));
}

}  // namespace walpost

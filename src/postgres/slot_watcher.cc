#include "walpost/postgres/slot_watcher.h"

#include <utility>

namespace walpost {

SlotWatcher::SlotWatcher(Opener open, std::string name, absl::Duration period, const Clock& clock)
    : clock_(clock), thread_([this, open = std::move(open), name = std::move(name), period] {
        Watch(open, name, period);
      }) {}

SlotWatcher::~SlotWatcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

absl::StatusOr<ServerSlots> SlotWatcher::Latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void SlotWatcher::Watch(const Opener& open, const std::string& name, absl::Duration period) {
  absl::StatusOr<Connection> connection;
  while (!stopping_) {
    if (!connection.ok()) connection = open(*this);
    absl::StatusOr<ServerSlots> reading =
        connection.ok() ? ReadSlots(*connection, name) : connection.status();
    if (!reading.ok()) connection = reading.status();
    std::unique_lock lock(mutex_);
    latest_ = std::move(reading);
    wake_.wait_for(lock, absl::ToChronoMilliseconds(period), [this] { return stopping_.load(); });
  }
}

}  // namespace walpost

#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "walpost/postgres/slot_figures.h"

namespace walpost {

// Reads slot figures on a thread and a connection of its own, so that they stay true whatever holds
// up a relay, and a scrape never waits for the database.
class SlotWatcher : private Clock {
 public:
  // Must open the connection with the host that it is given.
  using Opener = std::function<absl::StatusOr<Connection>(const Clock&)>;

  // Watches the slot `name`, or all if that is empty.
  SlotWatcher(Opener open, std::string name, absl::Duration period, const Clock& clock);
  ~SlotWatcher() override;

  // The newest reading, or why it failed. Any thread may call.
  absl::StatusOr<ServerSlots> Latest() const;

 private:
  void Watch(const Opener& open, const std::string& name, absl::Duration period);

  // The connection's host: the real one, but stopping with this watcher.
  absl::Time Now() const override { return clock_.Now(); }
  int64_t WallTimeUs() const override { return clock_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override { clock_.Sleep(duration); }
  bool stop_requested() const override { return stopping_; }

  const Clock& clock_;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  absl::StatusOr<ServerSlots> latest_ = absl::UnavailableError("not connected to PostgreSQL yet");
  std::thread thread_;
};

}  // namespace walpost

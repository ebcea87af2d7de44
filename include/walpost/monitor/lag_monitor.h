#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "walpost/config/settings.h"
#include "walpost/monitor/slot_outlook.h"
#include "walpost/monitor/slot_watcher.h"

namespace walpost {

// Watches how far one connector is behind, from outside its relay, and keeps the last minutes of
// that. One thread calls Observe(); any thread may read.
class LagMonitor {
 public:
  struct Sample {
    int64_t time_us = 0;
    int64_t events = 0;  // Published so far.
    std::optional<int64_t> lag_bytes;
  };

  // `clock` is the process's, since monitors share their watchers.
  explicit LagMonitor(const Clock& clock) : clock_(clock) {}

  // Once a second. `database` is unset for a connector that has no slot.
  void Observe(const std::optional<DatabaseSettings>& database, int64_t events, bool ready);

  const Clock& clock() const { return clock_; }
  // Nothing if there is no slot, or before the first Observe().
  std::optional<absl::StatusOr<ServerSlots>> ReadSlot() const;
  // The same with its trend. Nothing also until the first attempt to read it has ended.
  std::optional<SlotOutlook> Outlook() const;
  std::vector<Sample> History(int64_t after_us) const;
  // Since when the connector has been unready with its slot behind. Zero if it is not.
  int64_t blocked_since_us() const;

 private:
  void Watch(const std::optional<DatabaseSettings>& database);

  const Clock& clock_;

  mutable std::mutex mutex_;
  std::optional<DatabaseSettings> watched_;  // Observe() may read it without the lock.
  std::shared_ptr<SlotWatcher> watcher_;
  std::deque<Sample> history_;
  SlotHistory trend_;
  int64_t blocked_since_us_ = 0;
};

}  // namespace walpost

#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "walpost/base/stoppable_clock.h"
#include "walpost/postgres/slot_figures.h"

namespace walpost {

// Reads slot figures on a thread and a connection of its own, so that they stay true whatever holds
// up a relay, and a scrape never waits for the database.
class SlotWatcher {
 public:
  // Must open the connection with the clock that it is given.
  using Opener = std::function<absl::StatusOr<Connection>(const Clock&)>;

  static constexpr char kNotReadYet[] = "not connected to PostgreSQL yet";

  // Watches the slot `name`, or all if that is empty.
  SlotWatcher(Opener open, std::string name, absl::Duration period, const Clock& clock);
  ~SlotWatcher();

  // The newest reading, or why it failed or is overdue. With a `name`, it has that slot alone, or
  // none. Any thread may call.
  absl::StatusOr<ServerSlots> Latest(absl::string_view name = "") const;

 private:
  void Watch(const Opener& open, const std::string& name);

  StoppableClock clock_;
  const absl::Duration period_;
  mutable std::mutex mutex_;
  // Its slots are kept apart, so that one of them can be had without a copy of all.
  std::vector<SlotFigures> slots_;
  absl::StatusOr<ServerSlots> latest_ = absl::UnavailableError(kNotReadYet);
  absl::Time read_at_ = clock_.Now();
  std::thread thread_;
};

}  // namespace walpost

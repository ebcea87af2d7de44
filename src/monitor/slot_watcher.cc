#include "walpost/monitor/slot_watcher.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

// Shorter than the time for which a query waits for a server that has gone silent.
constexpr absl::Duration kReadingGrace = absl::Seconds(4);

}  // namespace

SlotWatcher::SlotWatcher(Opener open, std::string name, absl::Duration period, const Clock& clock)
    : clock_(clock),
      period_(period),
      thread_([this, open = std::move(open), name = std::move(name)] { Watch(open, name); }) {}

SlotWatcher::~SlotWatcher() {
  clock_.RequestStop();
  thread_.join();
}

absl::StatusOr<ServerSlots> SlotWatcher::Latest(absl::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (const absl::Duration age = clock_.Now() - read_at_;
      latest_.ok() && age > period_ + kReadingGrace) {
    return absl::UnavailableError(
        absl::StrCat("no answer from PostgreSQL for ", FormatTimeSpan(age)));
  }
  absl::StatusOr<ServerSlots> server = latest_;
  for (const SlotFigures& slot : slots_) {
    if (server.ok() && (name.empty() || slot.name == name)) server->slots.push_back(slot);
  }
  return server;
}

void SlotWatcher::Watch(const Opener& open, const std::string& name) {
  absl::StatusOr<Connection> connection;
  do {
    if (!connection.ok()) connection = open(clock_);
    absl::StatusOr<ServerSlots> reading =
        connection.ok() ? ReadSlots(*connection, name) : connection.status();
    if (!reading.ok()) connection = reading.status();
    const std::lock_guard lock(mutex_);
    if (reading.ok()) slots_ = std::exchange(reading->slots, {});
    latest_ = std::move(reading);
    read_at_ = clock_.Now();
  } while (!clock_.WaitForStop(period_));
}

}  // namespace walpost

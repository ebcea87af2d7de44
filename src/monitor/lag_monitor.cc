#include "walpost/monitor/lag_monitor.h"

#include "walpost/config/credentials.h"

namespace walpost {
namespace {

constexpr size_t kHistorySamples = 15 * 60;
constexpr absl::Duration kSlotPeriod = absl::Seconds(1);

}  // namespace

void LagMonitor::Watch(const std::optional<DatabaseSettings>& database) {
  if (watched_ && database && watched_->connection == database->connection &&
      watched_->slot_name == database->slot_name &&
      watched_->login->credentials->HasSameReferences(*database->login->credentials) &&
      watched_->login->iam == database->login->iam) {
    return;
  }
  watched_ = database;
  // Declared before the lock, so that the old watcher's thread is joined without holding it.
  std::unique_ptr<SlotWatcher> watcher;
  if (database) {
    const auto open = [settings = *database](const Clock& clock) {
      return Connection::OpenPrimary(settings, clock);
    };
    watcher = std::make_unique<SlotWatcher>(open, database->slot_name, kSlotPeriod, clock_);
  }
  const std::lock_guard lock(mutex_);
  watcher_.swap(watcher);
}

void LagMonitor::Observe(const std::optional<DatabaseSettings>& database, int64_t events,
                         bool ready) {
  Watch(database);
  Sample sample = {clock_.WallTimeUs(), events};
  if (const auto server = ReadSlot(); server && server->ok() && !(*server)->slots.empty())
    sample.lag_bytes = (*server)->slots.front().lag_bytes;
  const bool blocked = !ready && sample.lag_bytes != 0;
  const std::lock_guard lock(mutex_);
  if (!blocked || blocked_since_us_ == 0) blocked_since_us_ = blocked ? sample.time_us : 0;
  if (history_.size() == kHistorySamples) history_.pop_front();
  history_.push_back(sample);
}

std::optional<absl::StatusOr<ServerSlots>> LagMonitor::ReadSlot() const {
  const std::lock_guard lock(mutex_);
  if (watcher_ == nullptr) return std::nullopt;
  return watcher_->Latest();
}

std::vector<LagMonitor::Sample> LagMonitor::History(int64_t after_us) const {
  const std::lock_guard lock(mutex_);
  std::vector<Sample> samples;
  for (const Sample& sample : history_) {
    if (sample.time_us > after_us) samples.push_back(sample);
  }
  return samples;
}

int64_t LagMonitor::blocked_since_us() const {
  const std::lock_guard lock(mutex_);
  return blocked_since_us_;
}

}  // namespace walpost

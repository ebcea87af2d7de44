#include "walpost/monitor/lag_monitor.h"

#include "walpost/config/credentials.h"

namespace walpost {
namespace {

constexpr size_t kHistorySamples = 15 * 60;
constexpr absl::Duration kSlotPeriod = absl::Seconds(1);

bool LogInAlike(const DatabaseSettings& a, const DatabaseSettings& b) {
  return a.connection == b.connection && a.initial_statements == b.initial_statements &&
         a.login->credentials->HasSameReferences(*b.login->credentials) &&
         a.login->iam == b.login->iam;
}

// One watcher serves all of the process's connectors that reach the same database as the same role,
// and lasts as long as one of them does. Any other has its own, so a server that is down stalls
// only the watchers that are about it.
std::shared_ptr<SlotWatcher> ShareWatcher(const DatabaseSettings& database, const Clock& clock) {
  static std::mutex mutex;
  static std::vector<std::pair<DatabaseSettings, std::weak_ptr<SlotWatcher>>> watchers;
  const std::lock_guard lock(mutex);
  std::erase_if(watchers, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [settings, weak] : watchers) {
    if (!LogInAlike(settings, database)) continue;
    if (std::shared_ptr<SlotWatcher> watcher = weak.lock()) return watcher;
  }
  const auto open = [database](const Clock& own) { return Connection::OpenPrimary(database, own); };
  auto watcher = std::make_shared<SlotWatcher>(open, /*name=*/"", kSlotPeriod, clock);
  watchers.emplace_back(database, watcher);
  return watcher;
}

}  // namespace

void LagMonitor::Watch(const std::optional<DatabaseSettings>& database) {
  if (watched_ && database && watched_->slot_name == database->slot_name &&
      LogInAlike(*watched_, *database)) {
    return;
  }
  // Declared before the lock, so that the old watcher's thread is joined without holding it.
  std::shared_ptr<SlotWatcher> watcher = database ? ShareWatcher(*database, clock_) : nullptr;
  const std::lock_guard lock(mutex_);
  watched_ = database;
  watcher_.swap(watcher);
}

void LagMonitor::Observe(const std::optional<DatabaseSettings>& database, int64_t events,
                         bool ready) {
  Watch(database);
  Sample sample = {clock_.WallTimeUs(), events};
  const std::optional<absl::StatusOr<ServerSlots>> server = ReadSlot();
  const bool was_read = server && server->ok();
  if (was_read && !(*server)->slots.empty()) sample.lag_bytes = (*server)->slots.front().lag_bytes;
  const bool blocked = !ready && sample.lag_bytes != 0;
  const std::lock_guard lock(mutex_);
  if (was_read) trend_.Add(clock_.Now(), **server);
  if (!blocked || blocked_since_us_ == 0) blocked_since_us_ = blocked ? sample.time_us : 0;
  if (history_.size() == kHistorySamples) history_.pop_front();
  history_.push_back(sample);
}

std::optional<absl::StatusOr<ServerSlots>> LagMonitor::ReadSlot() const {
  const std::lock_guard lock(mutex_);
  if (!watched_) return std::nullopt;
  return watcher_->Latest(watched_->slot_name);
}

std::optional<SlotOutlook> LagMonitor::Outlook() const {
  const std::optional<absl::StatusOr<ServerSlots>> server = ReadSlot();
  if (!server || server->status().message() == SlotWatcher::kNotReadYet) return std::nullopt;
  if (!server->ok()) return SlotOutlook(server->status());
  if ((*server)->slots.empty()) return SlotOutlook(std::optional<SlotForecast>());
  const std::lock_guard lock(mutex_);
  // The reading may be newer than the last that Observe() took, and the time left must go with it.
  return SlotOutlook(std::optional(SlotHistory(trend_).Add(clock_.Now(), **server).front()));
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

#include "walpost/monitor/slot_forecast.h"

#include <algorithm>
#include <utility>

namespace walpost {
namespace {

// idle_replication_slot_timeout spares a standby's copies, and slots that hold no WAL yet.
std::optional<absl::Duration> TimeUntilIdleTimeout(const SlotFigures& slot,
                                                   const ServerSlots& server) {
  if (server.idle_timeout == absl::ZeroDuration() || !slot.inactive_for || slot.synced ||
      !slot.position)
    return std::nullopt;
  return std::max(absl::ZeroDuration(), server.idle_timeout - *slot.inactive_for);
}

}  // namespace

std::vector<SlotForecast> SlotHistory::Add(absl::Time now, const ServerSlots& server) {
  std::map<std::string, Track> before = std::exchange(tracks_, {});
  if (std::exchange(address_, server.address) != server.address) before.clear();
  std::vector<SlotForecast> forecasts;
  for (const SlotFigures& slot : server.slots) {
    Track& track = tracks_[slot.name] = std::move(before[slot.name]);
    if (track.samples.empty() || slot.state == SlotState::kActive ||
        slot.position != track.position)
      track.idle_since = now;
    track.position = slot.position;
    track.samples.push_back({now, slot.lag_bytes, slot.headroom_bytes});
    while (track.samples.size() > 2 && now - track.samples.front().time > kWindow)
      track.samples.pop_front();

    SlotForecast& forecast = forecasts.emplace_back(SlotForecast{slot});
    if (slot.state == SlotState::kInvalid) continue;
    forecast.time_left = forecast.idle_time_left = TimeUntilIdleTimeout(slot, server);
    const Reading& first = track.samples.front();
    const absl::Duration span = now - first.time;
    if (span > absl::ZeroDuration()) {
      forecast.lag_bytes_per_second =
          (slot.lag_bytes - first.lag_bytes) / absl::ToDoubleSeconds(span);
    }
    if (slot.headroom_bytes == 0) {
      forecast.time_left = absl::ZeroDuration();
    } else if (slot.headroom_bytes && first.headroom_bytes &&
               *slot.headroom_bytes < *first.headroom_bytes) {
      const double spans = static_cast<double>(*slot.headroom_bytes) /
                           (*first.headroom_bytes - *slot.headroom_bytes);
      forecast.time_left =
          std::min(span * spans, forecast.time_left.value_or(absl::InfiniteDuration()));
    }
    if (slot.state == SlotState::kInactive && !slot.synced) {
      forecast.idle_for =
          std::max({now - track.idle_since, slot.inactive_for.value_or(absl::ZeroDuration()),
                    slot.behind_for.value_or(absl::ZeroDuration())});
    }
  }
  return forecasts;
}

}  // namespace walpost

#include "walpost/feed/leadership.h"

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/engine.h"

namespace walpost {
namespace {

// Under exactly-once positions are stored far more often, and pg_stat_activity is not cheap.
constexpr absl::Duration kYieldCheckInterval = absl::Milliseconds(200);
constexpr absl::Duration kStuckHolderInterval = absl::Seconds(2);

}  // namespace

bool LoadedConfig::MustReloadToTakeOver() const {
  if (!has_changed || !has_changed()) return false;
  LogInfo("the connector's file has changed; loading it again before taking over");
  return true;
}

absl::StatusOr<bool> Leadership::TakeSlot(JournalStore& journal) {
  ReplicationSlot& slots = database_.slot();
  bool waiting = false;
  bool usable = false;
  absl::Time next_stuck_check = clock_.Now();
  const auto try_to_lead = [&]() -> absl::StatusOr<std::optional<std::string>> {
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, slots.Find());
    usable = IsUsable(slot);
    if (!slot || !usable) return std::nullopt;
    if (slot->holder_pid == 0) {
      ASSIGN_OR_RETURN(const bool newer, was_standby_ || waiting ? NewerIsWaiting() : false);
      if (!newer) return std::nullopt;
      return "a relay with a newer config is about to take the slot";
    }
    if (!std::exchange(waiting, true)) RETURN_IF_ERROR(slots.SetWaiting(config_.stamp));
    if (clock_.Now() >= next_stuck_check) {
      slots.EndHolderIfStuck();
      next_stuck_check = clock_.Now() + kStuckHolderInterval;
    }
    return absl::StrCat("the slot ", settings_.database.slot_name, " is in use by server process ",
                        slot->holder_pid);
  };
  ASSIGN_OR_RETURN(const bool standby, AwaitTurn(clock_, status_, journal, try_to_lead));
  was_standby_ |= standby;
  must_reload_ = standby && config_.MustReloadToTakeOver();
  if (must_reload_) return StopRequested();
  if (usable) RETURN_IF_ERROR(database_.stream().Start());
  if (waiting) RETURN_IF_ERROR(slots.SetWaiting(std::nullopt));
  next_check_ = absl::InfinitePast();
  return usable;
}

absl::Status Leadership::CheckNotOutdated(const ConfigStamp& last) const {
  if (!config_.stamp.IsOlderThan(last)) return absl::OkStatus();
  const auto time = [](const ConfigStamp& stamp) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(stamp.written_us),
                            absl::UTCTimeZone());
  };
  return absl::FailedPreconditionError(absl::StrCat(
      "this config was written at ", time(config_.stamp), ", and the connector has since run with ",
      "a newer one, written at ", time(last), ". The older one could pass changes that the newer ",
      "captures. Bring it up to date; or, to go back to it on purpose, save or touch its file"));
}

absl::StatusOr<bool> Leadership::MustYield() {
  if (!was_standby_ || clock_.Now() < next_check_) return false;
  next_check_ = clock_.Now() + kYieldCheckInterval;
  return NewerIsWaiting();
}

absl::StatusOr<bool> Leadership::NewerIsWaiting() {
  ASSIGN_OR_RETURN(const std::vector<ConfigStamp> waiting, database_.slot().FindWaiting());
  return absl::c_any_of(waiting,
                        [&](const ConfigStamp& other) { return config_.stamp.IsOlderThan(other); });
}

}  // namespace walpost

#include "walpost/monitor/slot_alarm.h"

#include <utility>

#include "walpost/base/log.h"

namespace walpost {

void SlotAlarm::Observe(const std::string& connector, const Health& health, absl::Time now) {
  constexpr absl::Duration kReminder = absl::Minutes(5);
  // A relay that is at work finds the loss itself, and its last words say more.
  const ConnectorState state = health.state;
  const bool unseen = state == ConnectorState::kPaused || state == ConnectorState::kStopped ||
                      state == ConnectorState::kStalled;
  const bool lost = health.slot_lost && (unseen || told_loss_);
  if (!std::exchange(told_loss_, lost) && lost)
    LogError("connector ", connector, ": ", health.problem, ". ", health.cure);
  if (!health.slot_at_risk || now < next_warning_) return;
  next_warning_ = now + kReminder;
  const Warning& warning = health.warnings.front();
  LogWarning("connector ", connector, ": ", warning.problem, ". ", warning.cure);
}

}  // namespace walpost

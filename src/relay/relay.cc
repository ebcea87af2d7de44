#include "walpost/relay/relay.h"

#include <algorithm>
#include <string>

#include "walpost/base/log.h"
#include "walpost/relay/session.h"

namespace walpost {
namespace {

// Short, because one attempt costs a server little and each pause delays every event.
constexpr absl::Duration kFirstPause = absl::Milliseconds(25);
constexpr absl::Duration kLongestPause = absl::Milliseconds(250);
// After this long, an outage is no restart or failover, and there is less hurry.
constexpr absl::Duration kLongOutage = absl::Minutes(1);
constexpr absl::Duration kLongOutagePause = absl::Seconds(2);
constexpr absl::Duration kHealthySession = absl::Seconds(30);
constexpr absl::Duration kRepeatWarningAfter = absl::Seconds(30);

bool IsPassing(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsAborted(status) || absl::IsAlreadyExists(status);
}

}  // namespace

absl::Status RunRelay(const Parts& parts) {
  return RunSessions(parts, [&](Carryover& carryover) { return Session(parts, carryover).Run(); });
}

absl::Status RunSessions(const Parts& parts, absl::FunctionRef<absl::Status(Carryover&)> session) {
  const Clock& clock = parts.clock;
  Carryover carryover;
  absl::Duration pause = kFirstPause;
  absl::Time outage_start = clock.Now();
  absl::Time warned_at = absl::InfinitePast();
  absl::Status warned;
  while (!clock.stop_requested()) {
    const absl::Time start = clock.Now();
    const absl::Status status = session(carryover);
    if (!IsPassing(status)) return absl::IsCancelled(status) ? absl::OkStatus() : status;
    if (std::exchange(carryover.streamed, false) || clock.Now() - start > kHealthySession) {
      pause = kFirstPause;
      outage_start = clock.Now();
      warned = absl::OkStatus();
    }
    if (absl::IsAborted(status)) {
      if (!status.message().empty()) LogInfo(status.message(), "; starting the stream again");
      continue;
    }
    parts.connector_status.Reconnect(std::string(status.message()));
    if (status != warned || clock.Now() - warned_at > kRepeatWarningAfter) {
      LogWarning(status.message(), clock.stop_requested() ? "" : "; reconnecting");
      warned = status;
      warned_at = clock.Now();
    }
    clock.Sleep(clock.Now() - outage_start > kLongOutage ? kLongOutagePause : pause);
    pause = std::min(2 * pause, kLongestPause);
  }
  return absl::OkStatus();
}

}  // namespace walpost

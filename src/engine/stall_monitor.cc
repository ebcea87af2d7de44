#include "walpost/engine/stall_monitor.h"

#include <algorithm>
#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

constexpr absl::Duration kFirstStallReport = absl::Seconds(5);
// A new producer starts from the bootstrap list again, which finds brokers that have all moved.
constexpr absl::Duration kLongestStall = absl::Minutes(5);
constexpr absl::Duration kThrottleReminder = absl::Minutes(1);

}  // namespace

absl::Status StallMonitor::Check(absl::Time now, bool awaits_brokers) {
  const bool throttled = now < sink_.ThrottledUntil();
  if (throttled && now >= next_throttle_report_) {
    next_throttle_report_ = now + kThrottleReminder;
    LogWarning(
        "Kafka throttles this client, so events go out more slowly; the database keeps them. To go "
        "faster, raise its producer_byte_rate or request_percentage quota");
  }
  if (std::exchange(answered_, false) || !awaits_brokers || throttled) {
    if (std::exchange(reported_, absl::ZeroDuration()) > absl::ZeroDuration()) {
      LogInfo("Kafka confirms again");
      status_.EndStall();
    }
    stalled_since_ = absl::InfiniteFuture();
    return absl::OkStatus();
  }
  stalled_since_ = std::min(stalled_since_, now);
  const absl::Duration stall = absl::Trunc(now - stalled_since_, absl::Seconds(1));
  if (stall < std::clamp(2 * reported_, kFirstStallReport, kLongestStall)) return absl::OkStatus();
  reported_ = stall;
  const std::string trouble = sink_.Trouble();
  const std::string report =
      absl::StrCat("Kafka has confirmed nothing for ", absl::FormatDuration(stall),
                   "; the database keeps the events", trouble.empty() ? "" : ": ", trouble);
  if (stall >= kLongestStall) return Outage(report);
  LogWarning(report);
  status_.Stall(report);
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/engine/stall_monitor.h"

#include <algorithm>
#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

constexpr absl::Duration kFirstStallReport = absl::Seconds(5);
// A new producer starts from the bootstrap list again, which finds brokers that have all moved.
constexpr absl::Duration kLongestStall = absl::Minutes(5);
constexpr absl::Duration kThrottleReminder = absl::Minutes(1);

}  // namespace

std::string DescribeStall(absl::Duration length, absl::string_view trouble) {
  return absl::StrCat("Kafka has confirmed nothing for ", FormatTimeSpan(length),
                      trouble.empty() ? "" : ": ", trouble);
}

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
    logged_ = absl::ZeroDuration();
    return absl::OkStatus();
  }
  stalled_since_ = std::min(stalled_since_, now);
  const absl::Duration stall = absl::Trunc(now - stalled_since_, absl::Seconds(1));
  if (stall < kFirstStallReport || std::exchange(reported_, stall) == stall)
    return absl::OkStatus();
  const std::string trouble = sink_.Trouble();
  // This text stands until another attempt fails, by when the stall is longer.
  if (stall >= kLongestStall) {
    return Outage("Kafka has confirmed nothing for over ", absl::FormatDuration(kLongestStall),
                  trouble.empty() ? "" : ": ", trouble);
  }
  status_.Stall(stalled_since_, trouble);
  if (stall >= 2 * logged_) {
    logged_ = stall;
    LogWarning(DescribeStall(stall, trouble));
  }
  return absl::OkStatus();
}

}  // namespace walpost

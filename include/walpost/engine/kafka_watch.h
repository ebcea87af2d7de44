#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "walpost/base/clock.h"
#include "walpost/engine/connector_status.h"

namespace walpost {

// A standby or an idle poller sends nothing, and so would look ready through an outage of Kafka.
// This calls Kafka now and then, and shows a call that fails as a stall. One thread.
class KafkaWatch {
 public:
  KafkaWatch(const Clock& clock, ConnectorStatus& status) : clock_(clock), status_(status) {}

  // Makes the call if it is due, as the first one is.
  void Look(absl::FunctionRef<absl::Status()> call);
  // Counts as a call that has just succeeded.
  void Reset();
  // Shows the last failure again, after a change of state has cleared it.
  void Report() const;

 private:
  const Clock& clock_;
  ConnectorStatus& status_;
  absl::Time next_look_ = absl::InfinitePast();
  absl::Status failure_;
  absl::Time failing_since_;
};

}  // namespace walpost

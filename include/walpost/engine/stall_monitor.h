#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "walpost/engine/connector_status.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// `trouble` is what the client knows of the brokers, and may be empty.
std::string DescribeStall(absl::Duration length, absl::string_view trouble);

// Reports brokers that confirm nothing, in the log at doubling intervals, and brokers that
// throttle. One thread.
class StallMonitor {
 public:
  StallMonitor(const RecordSink& sink, ConnectorStatus& status) : sink_(sink), status_(status) {}

  void NoteAnswer() { answered_ = true; }
  // Call after each wait. An outage once the stall is so long that a new producer is worth a try.
  absl::Status Check(absl::Time now, bool awaits_brokers);

 private:
  const RecordSink& sink_;
  ConnectorStatus& status_;
  bool answered_ = false;
  absl::Time stalled_since_ = absl::InfiniteFuture();
  absl::Duration reported_;  // The length of the stall as of the last report to the status.
  absl::Duration logged_;
  absl::Time next_throttle_report_ = absl::InfinitePast();
};

}  // namespace walpost

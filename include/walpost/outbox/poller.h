// The polling source. docs/polling.md says what it promises.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/outbox/parts.h"

namespace walpost {

// As RunRelay, for walpost.source=polling. It never connects `parts.source`.
absl::Status RunPoller(const Parts& parts);

struct PolledTableState {
  std::string name;
  absl::Status fault;  // Why it cannot be polled. The rest is then unknown.
  ConnectorStatus::Backlog backlog;
  int poller_pid = 0;     // The server process of the relay that polls it, if one does.
  std::string index_sql;  // Creates the index of pending rows, if there is none.
  bool has_order = false;
};

// Changes nothing, and may run beside a relay.
absl::StatusOr<std::vector<PolledTableState>> SurveyPolling(const Parts& parts);

}  // namespace walpost

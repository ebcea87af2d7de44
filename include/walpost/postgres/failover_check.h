#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/position/continuity.h"
#include "walpost/postgres/connection.h"

namespace walpost {

struct FailoverReadiness {
  // Whether the config counts on failover: it names several hosts, or asks for a failover slot.
  bool expected = false;
  // Why promoting a standby now would stop the relay at a gap, each with what to set. None: safe.
  std::vector<std::string> risks;
  bool lacks_copy = false;  // A standby that answers has no lasting copy of the slot.
};

// Looks at the primary and at every other host of the config. Changes nothing.
absl::StatusOr<FailoverReadiness> CheckFailover(Connection& primary,
                                                const DatabaseSettings& settings,
                                                const std::optional<Slot>& slot,
                                                const Clock& clock);

}  // namespace walpost

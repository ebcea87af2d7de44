// Lets one relay at a time poll a table. It is an advisory lock, so it ends with its session.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "walpost/outbox/outbox_table.h"

namespace walpost {

// Takes all the tables or none.
absl::StatusOr<bool> TryPollLocks(Connection& connection, const std::vector<OutboxTable>& tables);

// The server process that has the table, or zero.
absl::StatusOr<int> FindPollLockHolder(Connection& connection, const OutboxTable& table);

}  // namespace walpost

#pragma once

#include "absl/status/statusor.h"
#include "walpost/ports/outbox_reader.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// Of the rows that were visible at the WAL position `now`, those whose commit the slot has been
// acknowledged past. In doubt, a row is not among them. It waits briefly for a running relay.
absl::StatusOr<SentRowsPredicate> FindAcknowledgedRows(Connection& connection,
                                                       const DatabaseSettings& settings, Lsn now);

}  // namespace walpost

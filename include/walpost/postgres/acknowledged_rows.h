#pragma once

#include "absl/status/statusor.h"
#include "walpost/ports/outbox_reader.h"
#include "walpost/postgres/connection.h"

namespace walpost {

enum class Awaited {
  kInserts,     // It waits briefly for a running relay.
  kAllChanges,  // It waits for as long as a running relay gets on, up to a few minutes.
};

// Of the rows that were visible at the WAL position `now`, those whose commit the slot has been
// acknowledged past. In doubt, a row is not among them.
absl::StatusOr<SentRowsPredicate> FindAcknowledgedRows(Connection& connection,
                                                       const DatabaseSettings& settings, Lsn now,
                                                       Awaited awaited);

}  // namespace walpost

#pragma once

#include "absl/status/status.h"
#include "walpost/relay/parts.h"

namespace walpost {

// Relays one connector until a stop is requested (OK), riding out outages of either server.
// DataLoss means that it stopped to protect data.
absl::Status RunRelay(const Parts& parts);

struct Carryover;

// The same, with any kind of session. See Session::Run() for what it returns.
absl::Status RunSessions(const Parts& parts, absl::FunctionRef<absl::Status(Carryover&)> session);

}  // namespace walpost

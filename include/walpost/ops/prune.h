#pragma once

#include "absl/status/statusor.h"
#include "walpost/ops/outbox.h"
#include "walpost/ops/pruner.h"

namespace walpost {

absl::StatusOr<PruneReport> Prune(Outbox& outbox, const PruneRequest& request);

}  // namespace walpost

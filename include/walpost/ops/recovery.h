// `walpost recover`.
#pragma once

#include <optional>
#include <vector>

#include "walpost/ops/connector.h"

namespace walpost {

struct RecoveryChoices {
  std::optional<Gap> gap;
  std::vector<RemedyOffer> offers;
};

// Changes nothing.
absl::StatusOr<RecoveryChoices> ListRecoveryChoices(Connector& connector);

// Returns the position that the next run starts from.
absl::StatusOr<Position> ApplyRemedy(Connector& connector, Remedy remedy);

}  // namespace walpost

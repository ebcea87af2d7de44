// `walpost recover`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/ops/connector.h"

namespace walpost {

// The run of `walpost verify --repair` that sends what a gap has left out.
struct GapRepair {
  std::vector<std::string> tables;  // Empty: all.
  std::optional<int64_t> since_us;
  bool has_outboxes = false;
  bool has_plain_tables = false;
};

struct RecoveryChoices {
  std::optional<Gap> gap;
  std::vector<RemedyOffer> offers;
  std::optional<GapRepair> repair;
};

struct Recovery {
  Position position;  // The one that the next run starts from.
  std::optional<GapRepair> repair;
};

// Changes nothing.
absl::StatusOr<RecoveryChoices> ListRecoveryChoices(Connector& connector);

absl::StatusOr<Recovery> ApplyRemedy(Connector& connector, Remedy remedy);

}  // namespace walpost

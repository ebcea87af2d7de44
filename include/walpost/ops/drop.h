// `walpost drop`: retires a connector's slot, its position, and a publication that walpost made.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/ops/connector.h"

namespace walpost {

struct Retirement {
  bool empty() const { return !slot && !position && !publication; }
  bool Covers(const Retirement& other) const {
    return slot >= other.slot && publication >= other.publication && (position || !other.position);
  }

  bool slot = false;
  std::optional<Position> position;
  bool publication = false;
  std::vector<std::string> steps;  // What goes and what stays, in words.
};

// Changes nothing.
absl::StatusOr<Retirement> PlanRetirement(Connector& connector);

// For a plan that has waited for a person's answer. Fails if there is more to drop by now.
absl::StatusOr<Retirement> RenewRetirement(Connector& connector, const Retirement& agreed);

absl::Status Retire(Connector& connector, const Retirement& plan);

}  // namespace walpost

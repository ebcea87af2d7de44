#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/transform/predicate.h"
#include "walpost/transform/transform.h"

namespace walpost {

struct Stage {
  std::string alias;
  Predicate predicate;
  Transform transform;
};

// The connector's transforms, in order. A failure is a config fault, such as a class that walpost
// lacks.
absl::StatusOr<std::vector<Stage>> ReadChain(const Settings& settings);

std::vector<std::string> TransformClassNames();

// What the chain as a whole does with the change events of a topic, or with none given, of any.
// The kind is kUnknown or kReplaces.
Usage ChainUsage(const std::vector<Stage>& chain, std::optional<absl::string_view> topic);

// The event routers that the change events of a topic, or with none given, of any, may reach.
std::vector<RouterColumns> RoutersOf(const std::vector<Stage>& chain,
                                     std::optional<absl::string_view> topic);

}  // namespace walpost

// The transforms. Each has a file of its own, and a line in classes.inc. A failure is a
// config fault.
#pragma once

#include "walpost/transform/transform.h"

namespace walpost {

using TransformFactory = absl::StatusOr<Transform>(const TransformConfig& config);

#define WALPOST_TRANSFORM(package, name, has_sides) TransformFactory Make##name;
#include "walpost/transform/classes.inc"
#undef WALPOST_TRANSFORM

}  // namespace walpost

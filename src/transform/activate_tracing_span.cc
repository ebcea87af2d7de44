// ActivateTracingSpan: names the column that holds a row's trace context. The pipeline makes the
// headers of it, and the engine the spans.
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"

namespace walpost {

absl::StatusOr<Transform> MakeActivateTracingSpan(const TransformConfig& config) {
  ASSIGN_OR_RETURN(TraceOptions tracing,
                   TraceOptions::Read(config.options, /*context_only=*/false));
  tracing.covers_updates = true;
  return Transform{.bind = [](const Shape&) { return std::unique_ptr<Step>(); },
                   .usage = {.kind = Usage::Kind::kForwards, .uses_key = false},
                   .tracing = std::move(tracing)};
}

}  // namespace walpost

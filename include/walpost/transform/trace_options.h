#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/config/options.h"

namespace walpost {

// Debezium's `tracing.*` options, which the event router and ActivateTracingSpan share.
struct TraceOptions {
  // Whether any of them is written.
  static bool AreSet(const Options& options);
  // The two transforms differ in the default of `context_only`.
  static absl::StatusOr<TraceOptions> Read(const Options& options, bool context_only);

  std::string column;  // Holds a row's trace context. Empty if the transform does not trace.
  std::string operation_name = "debezium-read";
  bool context_only = true;     // An event without context starts no trace of its own.
  bool covers_updates = false;  // An update's new row is read for context too.
};

}  // namespace walpost

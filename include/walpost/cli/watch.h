// Reports that are shown once, or again and again.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/cli/output.h"

namespace walpost {

struct WatchOptions {
  bool repeat = false;
  Format format = Format::kText;
  absl::Duration interval = absl::Seconds(1);
};

// Prints what `look` finds and returns the exit code. With `options.repeat` it goes on until a stop
// is requested or nobody reads the output, and a failure to look is shown like any other result.
int Watch(const WatchOptions& options, const Clock& clock,
          absl::FunctionRef<absl::StatusOr<Rendering>()> look);

}  // namespace walpost

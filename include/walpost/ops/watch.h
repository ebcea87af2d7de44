// Reports that are shown once, or again and again.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/base/json.h"

namespace walpost {

struct WatchOptions {
  bool repeat = false;
  bool json = false;
  absl::Duration interval = absl::Seconds(1);
};

// One look at the servers.
struct Sighting {
  std::string text;
  Json json;
  bool finding = false;
  bool lacks_trend = false;  // A second look would tell more.
};

// Prints what `look` finds and returns the exit code. With `options.repeat` it goes on until a stop
// is requested or nobody reads the output, and a failure to look is shown like any other sighting.
int Watch(const WatchOptions& options, const Clock& clock,
          absl::FunctionRef<absl::StatusOr<Sighting>()> look);

// Returns false, early, if a stop is requested.
bool Pause(absl::Duration duration, const Clock& clock);

}  // namespace walpost

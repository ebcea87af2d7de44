// `walpost shadow`: compares what walpost would send with what the live connector does send. It
// writes nothing to Kafka, to a registry or to the database. Its progress goes to the log.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/unstopped_clock.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/shadow_tally.h"

namespace walpost {

struct ShadowArguments {
  absl::Duration duration = absl::Minutes(5);
  absl::Duration wait = absl::Minutes(1);  // For a live connector that makes no progress.
  int64_t max_wal_bytes = int64_t{1} << 30;
  int64_t max_memory_bytes = int64_t{256} << 20;  // For the records that wait.
  bool show_values = false;
  bool allow_extra = false;
};

// An error means that it could not start. A later one ends the run, and is in the report.
// `clock` is the connector's. Once the comparison has begun, it passes on no stop request.
absl::StatusOr<ShadowReport> RunShadow(Connector& connector, UnstoppedClock& clock,
                                       const ShadowArguments& arguments);

}  // namespace walpost

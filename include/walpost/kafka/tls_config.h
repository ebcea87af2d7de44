#pragma once

#include "absl/status/status.h"
#include "walpost/config/options.h"

namespace walpost {

// Adds librdkafka's equivalents of the Java client's `ssl.*` settings to `out`.
absl::Status MapTlsSettings(const Options& java, Properties& out);

}  // namespace walpost

#pragma once

#include "absl/status/status.h"
#include "walpost/config/options.h"
#include "walpost/kafka/client_config.h"

namespace walpost {

// Adds librdkafka's equivalents of the Java client's `ssl.*` settings to `out`.
absl::Status MapTlsSettings(const Options& java, KafkaLogin& out);

}  // namespace walpost

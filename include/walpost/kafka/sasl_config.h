#pragma once

#include "absl/status/status.h"
#include "walpost/config/options.h"
#include "walpost/kafka/client_config.h"

namespace walpost {

// Adds librdkafka's equivalents of the Java client's `sasl.*` settings to `out`.
absl::Status MapSaslSettings(const Options& java, const KafkaLibrary& library, Properties& out);

}  // namespace walpost

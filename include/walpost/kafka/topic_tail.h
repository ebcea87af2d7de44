#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walpost/kafka/kafka_sink.h"

namespace walpost {

// Visits a topic's committed records as they arrive, with their key and value, until a stop is
// requested. It rides out outages, so the only errors are those that last. `offsets` has the next
// offset of each partition, and `idle` is called when nothing has come for a moment.
absl::Status TailTopic(
    KafkaSink& sink, const Clock& clock, const std::string& name, std::vector<int64_t> offsets,
    absl::FunctionRef<void(absl::string_view key, absl::string_view value)> visit,
    absl::FunctionRef<void()> idle);

}  // namespace walpost

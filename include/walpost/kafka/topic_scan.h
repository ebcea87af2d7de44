// Reading whole records back from a topic, by time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "walpost/kafka/client.h"
#include "walpost/model/record.h"

namespace walpost {

// In each partition: from the first record of `since_ms` or later, up to the first of `until_ms`.
struct ScanWindow {
  int64_t since_ms = 0;
  std::optional<int64_t> until_ms;
};

// Visits the committed records in the window, each with its partition and timestamp. For each
// partition it returns the latest time of which retention may have removed records from the window:
// the least number if none, the greatest if all. NotFound if the topic does not exist.
absl::StatusOr<std::vector<int64_t>> ScanTopic(
    const Client& consumer, const Clock& clock, const std::string& name, const ScanWindow& window,
    absl::FunctionRef<absl::Status(const EncodedRecord&)> visit);

// Modulo a topic's number of partitions, the partition that the key goes to.
int32_t SpreadOfKey(absl::string_view key);

}  // namespace walpost

// Reading whole records back from a topic, by time. One thread.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/model/record.h"

namespace walpost {

// In each partition: from the first record of `since_ms` or later, up to the first of `until_ms`.
struct ScanWindow {
  int64_t since_ms = 0;
  std::optional<int64_t> until_ms;
};

// What a scan has learnt of one partition's past.
struct PartitionPast {
  static constexpr int64_t kEarliestMs = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kLatestMs = std::numeric_limits<int64_t>::max();

  // The latest time of which retention may have removed records from the window.
  int64_t removed_until_ms = kEarliestMs;
  // The time of its first record. The earliest if that lies before the window.
  int64_t first_record_ms = kLatestMs;
};

// Errors are NotFound if the topic does not exist.
class TopicScanner {
 public:
  enum class Compaction { kOff, kOn, kUnknown };
  using RecordVisitor = absl::FunctionRef<absl::Status(const EncodedRecord&)>;

  virtual ~TopicScanner() = default;

  // Unknown if the principal may not read the topic's config.
  virtual absl::StatusOr<Compaction> CompactionOf(const std::string& topic) = 0;
  // Visits the committed records in the window, each with its partition and timestamp.
  virtual absl::StatusOr<std::vector<PartitionPast>> Scan(const std::string& topic,
                                                          const ScanWindow& window,
                                                          RecordVisitor visit) = 0;
  // Modulo a topic's number of partitions, the partition that the key goes to.
  virtual int32_t SpreadOfKey(absl::string_view key) const = 0;
};

}  // namespace walpost

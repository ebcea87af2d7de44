// Reading whole records back from a topic. One thread.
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

struct TopicBounds {
  std::vector<int64_t> ends;  // Of each partition, for a reader of committed records.
  bool has_expired = false;   // Retention has removed records, or may have.
};

// Errors are NotFound if the topic does not exist.
class TopicScanner {
 public:
  enum class Compaction { kOff, kOn, kUnknown };
  using RecordVisitor = absl::FunctionRef<absl::Status(const EncodedRecord&)>;
  using OffsetVisitor = absl::FunctionRef<absl::Status(const EncodedRecord&, int64_t offset)>;

  virtual ~TopicScanner() = default;

  // Unknown if the principal may not read the topic's config.
  virtual absl::StatusOr<Compaction> CompactionOf(const std::string& topic) = 0;
  // Visits the committed records in the window, each with its partition and timestamp.
  virtual absl::StatusOr<std::vector<PartitionPast>> Scan(const std::string& topic,
                                                          const ScanWindow& window,
                                                          RecordVisitor visit) = 0;
  virtual absl::StatusOr<TopicBounds> BoundsOf(const std::string& topic) = 0;
  // Visits the committed records from `offsets` to the end, and moves those past them. A partition
  // that has no offset is read from its start.
  virtual absl::Status ReadOn(const std::string& topic, std::vector<int64_t>& offsets,
                              OffsetVisitor visit) = 0;
  // Modulo a topic's number of partitions, the partition that the key goes to.
  virtual int32_t SpreadOfKey(absl::string_view key) const = 0;
};

}  // namespace walpost

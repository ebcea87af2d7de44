// What can be told about a record from its topic's config, before it is sent. No I/O.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "walpost/kafka/admin.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

struct TopicRules {
  // The brokers' default for max.message.bytes.
  static constexpr size_t kDefaultBatchBytes = 1'048'588;

  // An event's fault if the topic is sure to refuse the record, whose WireBytes() is `size_bytes`.
  absl::StatusOr<Admission> Judge(const EncodedRecord& record, size_t size_bytes,
                                  int64_t now_ms) const;
  size_t max_batch_bytes() const { return facts.max_batch_bytes.value_or(assumed_batch_bytes); }

  TopicFacts facts;
  size_t assumed_batch_bytes = kDefaultBatchBytes;  // For a topic whose config cannot be read.
  size_t max_request_bytes = 0;
  bool compresses = false;
};

}  // namespace walpost

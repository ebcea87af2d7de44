#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walpost/kafka/client.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

struct OffsetRange {
  int64_t start = RD_KAFKA_OFFSET_BEGINNING;
  std::optional<int64_t> stop;  // Unset: what is the partition's end when the reading starts.
};

// Visits the committed records of each partition's range, and perhaps some after its end.
absl::Status ConsumeTopic(const Client& consumer, const Clock& clock, rd_kafka_topic_t* topic,
                          const std::vector<OffsetRange>& ranges,
                          absl::FunctionRef<absl::Status(const rd_kafka_message_t&)> visit);

// JournalStore::Read on a consumer, which joins no group and so needs no right to one.
absl::Status ReadTopic(const Client& consumer, const Clock& clock, const std::string& name,
                       int64_t tail, JournalStore::Visitor visitor);

}  // namespace walpost

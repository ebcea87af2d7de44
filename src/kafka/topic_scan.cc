#include "walpost/kafka/topic_scan.h"

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/kafka/admin.h"
#include "walpost/kafka/client_properties.h"

namespace walpost {
namespace {

// For each partition, the offset of the first record at `time_ms` or later, or RD_KAFKA_OFFSET_END.
// RD_KAFKA_OFFSET_BEGINNING for a time asks where the partition starts.
absl::StatusOr<std::vector<int64_t>> FindOffsets(const Client& consumer, const Clock& clock,
                                                 const std::string& name, int partitions,
                                                 int64_t time_ms) {
  std::vector<int64_t> offsets(partitions);
  RETURN_IF_ERROR(RetryUntilDeadline(clock, [&] {
    const std::unique_ptr<rd_kafka_topic_partition_list_t,
                          decltype(&rd_kafka_topic_partition_list_destroy)>
        list(rd_kafka_topic_partition_list_new(partitions), rd_kafka_topic_partition_list_destroy);
    for (int i = 0; i < partitions; ++i)
      rd_kafka_topic_partition_list_add(list.get(), name.c_str(), i)->offset = time_ms;
    rd_kafka_resp_err_t error =
        rd_kafka_offsets_for_times(consumer.get(), list.get(), Milliseconds(kBrokerCall));
    for (const rd_kafka_topic_partition_t& found : std::span(list->elems, list->cnt)) {
      offsets[found.partition] = found.offset;
      if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR) error = found.err;
    }
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
    return consumer.Unanswered(
        absl::StrCat("about the offsets of the topic ", name, " (", rd_kafka_err2str(error), ")"));
  }));
  return offsets;
}

NullableBytes BytesAt(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return absl::string_view(static_cast<const char*>(data), size);
}

void ReadHeaders(const rd_kafka_message_t& message, std::vector<EncodedHeader>& headers) {
  headers.clear();
  rd_kafka_headers_t* all = nullptr;
  if (rd_kafka_message_headers(&message, &all) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  while (rd_kafka_header_get_all(all, headers.size(), &name, &value, &size) ==
         RD_KAFKA_RESP_ERR_NO_ERROR) {
    headers.push_back({name, BytesAt(value, size)});
  }
}

}  // namespace

EncodedRecord RecordOfMessage(const std::string& topic, const rd_kafka_message_t& message,
                              std::vector<EncodedHeader>& headers) {
  ReadHeaders(message, headers);
  return {topic,
          message.partition,
          std::max<int64_t>(rd_kafka_message_timestamp(&message, nullptr), 0),
          BytesAt(message.key, message.key_len),
          BytesAt(message.payload, message.len),
          headers};
}

absl::StatusOr<KafkaScanner::OpenedTopic> KafkaScanner::Open(const std::string& name) {
  if (consumer_ == nullptr) {
    ASSIGN_OR_RETURN(consumer_, sink_.OpenScanner());
  }
  ASSIGN_OR_RETURN(TopicHandle topic, consumer_->OpenTopic(name));
  absl::StatusOr<int> count;
  RETURN_IF_ERROR(RetryUntilDeadline(
      clock_, [&] { return (count = CountPartitions(*consumer_, topic.get())).status(); }));
  return OpenedTopic{std::move(topic), *count};
}

// Before 2.2, librdkafka stops fetching when its queue is full, and looks at the queue again only
// after a second, or when it has something else to ask of that broker. So it is given something.
absl::Status KafkaScanner::Consume(
    const std::string& name, const OpenedTopic& topic, const std::vector<OffsetRange>& ranges,
    absl::FunctionRef<absl::Status(const rd_kafka_message_t&)> visit) {
  // Both are about a quarter of the queue.
  constexpr size_t kBytesPerWakeUp = 4 << 20;
  constexpr size_t kLeastBytesPerRecord = 400;
  const bool rests = rd_kafka_version() < kFetchQueueBackoffSince;
  size_t taken_bytes = 0;
  return ConsumeTopic(*consumer_, clock_, topic.handle.get(), ranges, [&](const auto& message) {
    taken_bytes += std::max(message.len, kLeastBytesPerRecord);
    if (rests && taken_bytes >= kBytesPerWakeUp) {
      taken_bytes = 0;
      RETURN_IF_ERROR(
          FindOffsets(*consumer_, clock_, name, topic.partitions, RD_KAFKA_OFFSET_END).status());
    }
    return visit(message);
  });
}

absl::StatusOr<TopicScanner::Compaction> KafkaScanner::CompactionOf(const std::string& topic) {
  ASSIGN_OR_RETURN(const TopicFacts facts, sink_.Describe(topic));
  if (!facts.cleanup_policy) return Compaction::kUnknown;
  return absl::StrContains(*facts.cleanup_policy, "compact") ? Compaction::kOn : Compaction::kOff;
}

absl::StatusOr<std::vector<PartitionPast>> KafkaScanner::Scan(const std::string& name,
                                                              const ScanWindow& window,
                                                              RecordVisitor visit) {
  ASSIGN_OR_RETURN(const OpenedTopic topic, Open(name));
  const Client& consumer = *consumer_;
  const int count = topic.partitions;
  const auto find = [&](int64_t time_ms) {
    return FindOffsets(consumer, clock_, name, count, time_ms);
  };
  ASSIGN_OR_RETURN(const std::vector<int64_t> lows, find(RD_KAFKA_OFFSET_BEGINNING));
  ASSIGN_OR_RETURN(const std::vector<int64_t> firsts, find(0));
  ASSIGN_OR_RETURN(const std::vector<int64_t> starts, find(std::max<int64_t>(window.since_ms, 0)));
  std::vector<int64_t> stops(count, RD_KAFKA_OFFSET_END);
  if (window.until_ms) {
    ASSIGN_OR_RETURN(stops, find(*window.until_ms));
  }
  std::vector<OffsetRange> ranges(count);
  std::vector<PartitionPast> pasts(count);
  for (int i = 0; i < count; ++i) {
    ranges[i].start = starts[i] >= 0 ? starts[i] : RD_KAFKA_OFFSET_END;
    if (stops[i] >= 0) ranges[i].stop = stops[i];
    if (starts[i] != firsts[i]) {
      pasts[i].first_record_ms = PartitionPast::kEarliestMs;
    } else if (lows[i] > 0) {
      pasts[i].removed_until_ms = PartitionPast::kLatestMs;  // Until its first record is seen.
    }
  }
  std::vector<EncodedHeader> headers;
  RETURN_IF_ERROR(Consume(name, topic, ranges, [&](const auto& message) {
    const EncodedRecord record = RecordOfMessage(name, message, headers);
    const int64_t time_ms = record.timestamp_ms.value_or(0);
    PartitionPast& past = pasts[message.partition];
    if (past.removed_until_ms == PartitionPast::kLatestMs) past.removed_until_ms = time_ms;
    if (past.first_record_ms == PartitionPast::kLatestMs) past.first_record_ms = time_ms;
    return visit(record);
  }));
  return pasts;
}

absl::StatusOr<TopicBounds> KafkaScanner::BoundsOf(const std::string& name) {
  ASSIGN_OR_RETURN(const OpenedTopic topic, Open(name));
  const auto find = [&](int64_t which) {
    return FindOffsets(*consumer_, clock_, name, topic.partitions, which);
  };
  TopicBounds bounds;
  ASSIGN_OR_RETURN(bounds.ends, find(RD_KAFKA_OFFSET_END));
  ASSIGN_OR_RETURN(const std::vector<int64_t> starts, find(RD_KAFKA_OFFSET_BEGINNING));
  if (std::ranges::all_of(starts, [](int64_t start) { return start <= 0; })) return bounds;
  ASSIGN_OR_RETURN(const TopicFacts facts, sink_.Describe(name));
  bounds.has_expired = absl::StrContains(facts.cleanup_policy.value_or("delete"), "delete");
  return bounds;
}

absl::Status KafkaScanner::ReadOn(const std::string& name, std::vector<int64_t>& offsets,
                                  OffsetVisitor visit) {
  ASSIGN_OR_RETURN(const OpenedTopic topic, Open(name));
  offsets.resize(topic.partitions);
  std::vector<OffsetRange> ranges(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] > 0) ranges[i].start = offsets[i];
  }
  std::vector<EncodedHeader> headers;
  return Consume(name, topic, ranges, [&](const auto& message) {
    offsets[message.partition] = message.offset + 1;
    return visit(RecordOfMessage(name, message, headers), message.offset);
  });
}

int32_t KafkaScanner::SpreadOfKey(absl::string_view key) const {
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.empty() ? "" : key.data(), key.size(),
                                          std::numeric_limits<int32_t>::max(), nullptr, nullptr);
}

}  // namespace walpost

#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "walpost/base/status.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

// Topics in memory. A key that is a number is its own spread.
class FakeScanner : public TopicScanner {
 public:
  struct Record {
    int64_t time_ms = 0;
    std::string key;
    std::string value;
    std::vector<std::pair<std::string, std::string>> headers;
    bool has_key = true;
    bool has_value = true;
  };
  struct Partition {
    std::vector<Record> records;
    bool has_lost_records = false;
  };
  struct Topic {
    Compaction compaction = Compaction::kOff;
    std::vector<Partition> partitions = {{}};
  };

  void Append(const EncodedRecord& record, int64_t time_ms) {
    Record copy = {time_ms, std::string(record.key.value_or("")),
                   std::string(record.value.value_or(""))};
    copy.has_key = record.key.has_value();
    copy.has_value = record.value.has_value();
    for (const EncodedHeader& header : record.headers)
      copy.headers.emplace_back(header.name, header.value.value_or(""));
    std::vector<Partition>& partitions = topics[std::string(record.topic)].partitions;
    const size_t partition = record.partition.value_or(SpreadOfKey(copy.key)) % partitions.size();
    partitions[partition].records.push_back(std::move(copy));
  }

  // Retention removes all that the topic has.
  void Expire(const std::string& topic) {
    for (Partition& partition : topics[topic].partitions)
      partition = {.has_lost_records = partition.has_lost_records || !partition.records.empty()};
  }

  absl::StatusOr<Compaction> CompactionOf(const std::string& topic) override {
    if (!topics.contains(topic)) return absl::NotFoundError(topic);
    return topics[topic].compaction;
  }

  absl::StatusOr<std::vector<PartitionPast>> Scan(const std::string& topic,
                                                  const ScanWindow& window,
                                                  RecordVisitor visit) override {
    if (!topics.contains(topic)) return absl::NotFoundError(topic);
    std::vector<PartitionPast> pasts;
    for (const Partition& partition : topics[topic].partitions) {
      PartitionPast past;
      if (!partition.records.empty()) past.first_record_ms = partition.records.front().time_ms;
      if (partition.has_lost_records) past.removed_until_ms = past.first_record_ms;
      for (const Record& record : partition.records) {
        if (window.until_ms && record.time_ms >= *window.until_ms) break;
        if (record.time_ms < window.since_ms) continue;
        std::vector<EncodedHeader> headers;
        for (const auto& [name, value] : record.headers) headers.push_back({name, value});
        RETURN_IF_ERROR(visit({topic, static_cast<int32_t>(pasts.size()), record.time_ms,
                               record.key, record.value, headers}));
      }
      pasts.push_back(past);
    }
    return pasts;
  }

  absl::StatusOr<TopicBounds> BoundsOf(const std::string& topic) override {
    if (!topics.contains(topic)) return absl::NotFoundError(topic);
    TopicBounds bounds;
    for (const Partition& partition : topics[topic].partitions) {
      bounds.ends.push_back(std::ssize(partition.records));
      bounds.has_expired |= partition.has_lost_records;
    }
    return bounds;
  }

  absl::Status ReadOn(const std::string& topic, std::vector<int64_t>& offsets,
                      OffsetVisitor visit) override {
    if (!topics.contains(topic)) return absl::NotFoundError(topic);
    offsets.resize(topics[topic].partitions.size());
    for (int32_t i = 0; i < std::ssize(offsets); ++i) {
      for (const auto& records = topics[topic].partitions[i].records;
           offsets[i] < std::ssize(records); ++offsets[i]) {
        const Record& record = records[offsets[i]];
        std::vector<EncodedHeader> headers;
        headers.reserve(record.headers.size());
        for (const auto& [name, value] : record.headers) headers.push_back({name, value});
        RETURN_IF_ERROR(visit(
            {topic, i, record.time_ms, record.has_key ? NullableBytes(record.key) : std::nullopt,
             record.has_value ? NullableBytes(record.value) : std::nullopt, headers},
            offsets[i]));
      }
    }
    return absl::OkStatus();
  }

  int32_t SpreadOfKey(absl::string_view key) const override {
    int32_t spread = 0;
    return absl::SimpleAtoi(key, &spread) ? spread : 0;
  }

  std::map<std::string, Topic> topics;
};

}  // namespace walpost

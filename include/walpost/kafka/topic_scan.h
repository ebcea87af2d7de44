#pragma once

#include <memory>

#include "walpost/kafka/kafka_sink.h"
#include "walpost/kafka/topic_reader.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

// It borrows from all three.
EncodedRecord RecordOfMessage(const std::string& topic, const rd_kafka_message_t& message,
                              std::vector<EncodedHeader>& headers);

// It must not outlive the sink. It connects when it is first used.
class KafkaScanner : public TopicScanner {
 public:
  KafkaScanner(KafkaSink& sink, const Clock& clock) : sink_(sink), clock_(clock) {}

  absl::StatusOr<Compaction> CompactionOf(const std::string& topic) override;
  absl::StatusOr<std::vector<PartitionPast>> Scan(const std::string& name, const ScanWindow& window,
                                                  RecordVisitor visit) override;
  absl::StatusOr<TopicBounds> BoundsOf(const std::string& name) override;
  absl::Status ReadOn(const std::string& name, std::vector<int64_t>& offsets,
                      OffsetVisitor visit) override;
  int32_t SpreadOfKey(absl::string_view key) const override;

 private:
  struct OpenedTopic {
    TopicHandle handle;
    int partitions = 0;
  };

  absl::StatusOr<OpenedTopic> Open(const std::string& name);
  absl::Status Consume(const std::string& name, const OpenedTopic& topic,
                       const std::vector<OffsetRange>& ranges,
                       absl::FunctionRef<absl::Status(const rd_kafka_message_t&)> visit);

  KafkaSink& sink_;
  const Clock& clock_;
  std::unique_ptr<Client> consumer_;
};

}  // namespace walpost

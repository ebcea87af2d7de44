#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "walpost/config/settings.h"
#include "walpost/kafka/batch_gate.h"
#include "walpost/kafka/client.h"
#include "walpost/kafka/record_queue.h"
#include "walpost/kafka/throttle.h"
#include "walpost/kafka/topic_rules.h"

namespace walpost {

// What the producers of one connector share, and what they have learnt. It outlives them.
struct ProducerContext {
  const Settings& settings;
  const Clock& clock;
  Brokers& brokers;
  LazyClient& consumer;
  // The one client that lets the brokers auto-create topics. A client names all the topics that it
  // knows whenever it refreshes its metadata, so this one is never told of walpost's own.
  LazyClient& topic_creator;
  Throttle throttle;
  // For the topics whose config cannot be read, and which have refused a batch for its size.
  absl::flat_hash_map<std::string, size_t> assumed_batch_bytes;
};

struct ProducerTopic {
  struct Partition {
    BatchGate gate;
    RecordQueue held_back;
  };

  int32_t ChoosePartition(const EncodedRecord& record, size_t size_bytes);

  std::string name;
  TopicHandle handle;
  TopicRules rules;
  absl::Time expiry = absl::InfinitePast();  // Of `rules`.
  std::vector<Partition> partitions;         // Never shrinks.
  size_t keyless_bytes = 0;
  size_t unconfirmed_records = 0;
  bool progressed = false;  // Since the last FindVanished().
};

// The topics that one producer sends to, and what it knows of them. One thread.
class ProducerTopics {
 public:
  static constexpr size_t kMaxTopics = 20'000;

  // It must not outlive `producer`, and no delivery report may be served after it has gone.
  ProducerTopics(ProducerContext& context, const Client& producer, bool compresses)
      : context_(context), producer_(producer), compresses_(compresses) {}

  // Null if there would be too many.
  ProducerTopic* Find(absl::string_view name);
  // Asks the brokers about the topic, and creates an event's topic if that is allowed.
  absl::Status Refresh(ProducerTopic& topic);
  // An outage if a topic that has confirmed nothing since the last call has lost its partitions.
  // librdkafka would go on retrying for minutes.
  absl::Status FindVanished();

 private:
  absl::StatusOr<TopicFacts> Describe(ProducerTopic& topic);
  absl::Status Create(const std::string& name);

  ProducerContext& context_;
  const Client& producer_;
  bool compresses_;
  // librdkafka keeps a pointer to each, so none is ever removed.
  absl::node_hash_map<std::string, ProducerTopic> topics_;
  ProducerTopic* last_found_ = nullptr;
};

}  // namespace walpost

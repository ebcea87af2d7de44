// Questions to the brokers about topics. Each call blocks for kBrokerCall at most.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/kafka/client.h"

namespace walpost {

struct TopicFacts {
  int partitions = 0;
  // Unknown if the principal may not read the topic's config.
  std::optional<size_t> max_batch_bytes;
  std::optional<std::string> cleanup_policy;
};

// What applies to a topic that does not exist yet.
struct BrokerFacts {
  std::optional<bool> creates_topics;
  std::optional<size_t> max_batch_bytes;
};

// The partition that Java's producer picks.
int PartitionOfKey(absl::string_view key, int partitions);

absl::StatusOr<BrokerFacts> DescribeBroker(const Client& client);

// NotFound if the topic does not exist, or not yet; PermissionDenied if the principal may not see
// it; InvalidArgument if Kafka allows no such name. A producer's question may auto-create it.
absl::StatusOr<int> CountPartitions(const Client& client, rd_kafka_topic_t* topic);

// The same, with the topic's config.
absl::StatusOr<TopicFacts> DescribeTopic(const Client& client, rd_kafka_topic_t* topic);

// OK if the topic exists afterwards. FailedPrecondition with the brokers' reason if they refuse.
absl::Status CreateTopic(const Client& client, const std::string& name,
                         const TopicCreationGroup& how);

}  // namespace walpost

// Questions to the brokers about topics. Each call blocks for kBrokerCall at most.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "walpost/config/settings.h"
#include "walpost/kafka/client.h"

namespace walpost {

struct TopicFacts {
  int partitions = 0;
  // Unknown if the principal may not read the topic's config.
  std::optional<size_t> max_batch_bytes;
  const char* limiting_setting = "max.message.bytes";  // The one that max_batch_bytes is from.
  std::optional<std::string> cleanup_policy;
  // How far a record's timestamp may lie before and after the broker's clock.
  std::optional<int64_t> max_age_ms;
  std::optional<int64_t> max_lead_ms;

  bool compacted() const { return cleanup_policy && absl::StrContains(*cleanup_policy, "compact"); }
};

// What applies to a topic that does not exist yet.
struct BrokerFacts {
  std::optional<bool> creates_topics;
  std::optional<size_t> max_batch_bytes;
};

// The partition that Java's producer picks.
int PartitionOfKey(absl::string_view key, int partitions);

absl::StatusOr<BrokerFacts> DescribeBroker(const Client& client);

// NotFound if the topic does not exist, or not yet; a topic's fault if the principal may not see
// it; an event's if Kafka allows no such name. The question creates it if the client allows that.
absl::StatusOr<int> CountPartitions(const Client& client, rd_kafka_topic_t* topic,
                                    absl::Duration timeout = kBrokerCall);

// The same, with the topic's config.
absl::StatusOr<TopicFacts> DescribeTopic(const Client& client, rd_kafka_topic_t* topic);

// OK if the topic exists afterwards. A topic's fault, with the brokers' reason, if they refuse.
absl::Status CreateTopic(const Client& client, const std::string& name,
                         const TopicCreationGroup& how, bool validate_only = false);

// OK if the topic is gone afterwards. A topic's fault if the brokers refuse.
absl::Status DeleteTopic(const Client& client, const std::string& name);

// The topics that the principal may see.
absl::StatusOr<std::vector<std::string>> ListTopics(const Client& client);

// Why the position, or dead letters, cannot be kept in a topic like this, if they cannot.
absl::Status CheckPositionTopic(const std::string& name, const TopicFacts& facts);
absl::Status CheckDeadLetterTopic(const std::string& name, const TopicFacts& facts);

}  // namespace walpost

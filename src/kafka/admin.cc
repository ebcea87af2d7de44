#include "walpost/kafka/admin.h"

#include <array>
#include <limits>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

using EventHandle = std::unique_ptr<rd_kafka_event_t, decltype(&rd_kafka_event_destroy)>;

// One admin request and the queue that its answer comes on.
class AdminCall {
 public:
  explicit AdminCall(const Client& client)
      : queue_(rd_kafka_queue_new(client.get())),
        options_(rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_ANY),
                 rd_kafka_AdminOptions_destroy) {
    rd_kafka_AdminOptions_set_request_timeout(options_.get(), Milliseconds(kBrokerCall), nullptr,
                                              0);
  }

  rd_kafka_queue_t* queue() const { return queue_.get(); }
  rd_kafka_AdminOptions_t* options() const { return options_.get(); }
  // The request's own timeout makes sure that an answer comes.
  EventHandle Await() const {
    return {rd_kafka_queue_poll(queue_.get(), -1), rd_kafka_event_destroy};
  }

 private:
  QueueHandle queue_;
  std::unique_ptr<rd_kafka_AdminOptions_t, decltype(&rd_kafka_AdminOptions_destroy)> options_;
};

void AskForConfig(const Client& client, rd_kafka_ResourceType_t type, const char* name,
                  const AdminCall& call) {
  rd_kafka_ConfigResource_t* resource = rd_kafka_ConfigResource_new(type, name);
  rd_kafka_DescribeConfigs(client.get(), &resource, 1, call.options(), call.queue());
  rd_kafka_ConfigResource_destroy(resource);
}

rd_kafka_resp_err_t ReadConfig(const AdminCall& call, Properties& config) {
  const EventHandle event = call.Await();
  if (const rd_kafka_resp_err_t error = rd_kafka_event_error(event.get())) return error;
  size_t count = 0;
  const rd_kafka_ConfigResource_t** resources = rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  if (count == 0) return RD_KAFKA_RESP_ERR_UNKNOWN;
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(resources[0], &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry))
      config[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return rd_kafka_ConfigResource_error(resources[0]);
}

template <typename Number>
std::optional<Number> NumberSetting(const std::string& text) {
  Number number = 0;
  return absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

TopicFacts ReadTopicFacts(Properties config) {
  TopicFacts facts = {.max_batch_bytes = NumberSetting<size_t>(config["max.message.bytes"])};
  const std::optional<size_t> segment_bytes = NumberSetting<size_t>(config["segment.bytes"]);
  if (segment_bytes && segment_bytes < facts.max_batch_bytes) {
    facts.max_batch_bytes = segment_bytes;
    facts.limiting_setting = "segment.bytes";
  }
  if (config.contains("cleanup.policy")) facts.cleanup_policy = config["cleanup.policy"];
  // Under LogAppendTime the broker replaces a record's timestamp without looking at it.
  if (config["message.timestamp.type"] != "CreateTime") return facts;
  const auto limit = [&](const char* name) {
    // Kafka 3.6 split this setting in two. Each of those replaces it once it is set.
    const std::optional<int64_t> limit_ms = NumberSetting<int64_t>(config[name]);
    return limit_ms && *limit_ms != std::numeric_limits<int64_t>::max()
               ? limit_ms
               : NumberSetting<int64_t>(config["message.timestamp.difference.max.ms"]);
  };
  facts.max_age_ms = limit("message.timestamp.before.max.ms");
  facts.max_lead_ms = limit("message.timestamp.after.max.ms");
  return facts;
}

}  // namespace

int PartitionOfKey(absl::string_view key, int partitions) {
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partitions, nullptr,
                                          nullptr);
}

absl::StatusOr<BrokerFacts> DescribeBroker(const Client& client) {
  const int32_t id = rd_kafka_controllerid(client.get(), Milliseconds(kBrokerCall));
  if (id < 0) return client.Unanswered("about their settings");
  const AdminCall call(client);
  AskForConfig(client, RD_KAFKA_RESOURCE_BROKER, absl::StrCat(id).c_str(), call);
  Properties config;
  if (ReadConfig(call, config) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return client.Unanswered("about their settings");
  BrokerFacts facts = {.max_batch_bytes = NumberSetting<size_t>(config["message.max.bytes"])};
  if (const std::string& creates = config["auto.create.topics.enable"]; !creates.empty())
    facts.creates_topics = creates == "true";
  return facts;
}

absl::StatusOr<int> CountPartitions(const Client& client, rd_kafka_topic_t* topic,
                                    absl::Duration timeout) {
  const std::string name = rd_kafka_topic_name(topic);
  const rd_kafka_metadata_t* metadata = nullptr;
  if (rd_kafka_metadata(client.get(), /*all_topics=*/0, topic, &metadata, Milliseconds(timeout)) !=
      RD_KAFKA_RESP_ERR_NO_ERROR) {
    return client.Unanswered(absl::StrCat("about the topic ", name));
  }
  const absl::Cleanup destroy = [&] { rd_kafka_metadata_destroy(metadata); };
  client.NoteAnswer();
  const rd_kafka_resp_err_t error =
      metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN;
  switch (error) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
      return absl::NotFoundError(absl::StrCat("the topic ", name, " does not exist"));
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return TopicFault("not authorised for the topic ", name,
                        "; check that it exists, and the principal's ACLs");
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return EventFault("Kafka allows no topic called ", name);
    default:
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR && metadata->topics[0].partition_cnt > 0)
        return metadata->topics[0].partition_cnt;
      return NoAnswer("the topic ", name, " is not ready: ", rd_kafka_err2str(error));
  }
}

absl::StatusOr<TopicFacts> DescribeTopic(const Client& client, rd_kafka_topic_t* topic) {
  // Both questions travel at once.
  const char* name = rd_kafka_topic_name(topic);
  const AdminCall call(client);
  AskForConfig(client, RD_KAFKA_RESOURCE_TOPIC, name, call);
  const absl::StatusOr<int> partitions = CountPartitions(client, topic);
  Properties config;
  const rd_kafka_resp_err_t error = ReadConfig(call, config);
  TopicFacts facts = ReadTopicFacts(std::move(config));
  ASSIGN_OR_RETURN(facts.partitions, partitions);
  // Negative codes are librdkafka's own, such as a timeout. A new topic may not be known
  // everywhere.
  if (error < RD_KAFKA_RESP_ERR_UNKNOWN && error != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE)
    return client.Unanswered(absl::StrCat("about the topic ", name));
  if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
    return NoAnswer("the topic ", name, " is not ready");
  return facts;
}

absl::Status CreateTopic(const Client& client, const std::string& name,
                         const TopicCreationGroup& how, bool validate_only) {
  const auto refused = [&](absl::string_view reason) {
    return TopicFault("cannot create the topic ", name, ": ", reason);
  };
  std::array<char, 256> text{};
  rd_kafka_NewTopic_t* topic = rd_kafka_NewTopic_new(
      name.c_str(), how.partitions, how.replication_factor, text.data(), text.size());
  if (topic == nullptr) return refused(text.data());
  for (const auto& [key, value] : how.config)
    rd_kafka_NewTopic_set_config(topic, key.c_str(), value.c_str());
  const AdminCall call(client);
  rd_kafka_AdminOptions_set_operation_timeout(call.options(), Milliseconds(kBrokerCall), nullptr,
                                              0);
  rd_kafka_AdminOptions_set_validate_only(call.options(), validate_only ? 1 : 0, nullptr, 0);
  rd_kafka_CreateTopics(client.get(), &topic, 1, call.options(), call.queue());
  rd_kafka_NewTopic_destroy(topic);
  const EventHandle event = call.Await();
  size_t count = 0;
  const rd_kafka_topic_result_t** results =
      rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR_NO_ERROR
          ? rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()),
                                                &count)
          : nullptr;
  switch (count == 1 ? rd_kafka_topic_result_error(results[0])
                     : RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return absl::OkStatus();
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
      return client.Unanswered(absl::StrCat("the request to create the topic ", name));
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
      // Also the answer while too few brokers are up.
      return Reclassify(
          refused(absl::NullSafeStringView(rd_kafka_topic_result_error_string(results[0]))),
          Fault::kOutage);
    default:
      return refused(absl::NullSafeStringView(rd_kafka_topic_result_error_string(results[0])));
  }
}

absl::Status DeleteTopic(const Client& client, const std::string& name) {
  rd_kafka_DeleteTopic_t* topic = rd_kafka_DeleteTopic_new(name.c_str());
  const AdminCall call(client);
  rd_kafka_AdminOptions_set_operation_timeout(call.options(), Milliseconds(kBrokerCall), nullptr,
                                              0);
  rd_kafka_DeleteTopics(client.get(), &topic, 1, call.options(), call.queue());
  rd_kafka_DeleteTopic_destroy(topic);
  const EventHandle event = call.Await();
  size_t count = 0;
  const rd_kafka_topic_result_t** results =
      rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR_NO_ERROR
          ? rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(event.get()),
                                                &count)
          : nullptr;
  const rd_kafka_resp_err_t error =
      count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT;
  switch (error) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return absl::OkStatus();
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
      return client.Unanswered(absl::StrCat("the request to delete the topic ", name));
    default:
      return TopicFault("cannot delete the topic ", name, ": ", rd_kafka_err2str(error));
  }
}

absl::StatusOr<std::vector<std::string>> ListTopics(const Client& client) {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (rd_kafka_metadata(client.get(), /*all_topics=*/1, nullptr, &metadata,
                        Milliseconds(kBrokerCall)) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return client.Unanswered("with the list of topics");
  }
  const absl::Cleanup destroy = [&] { rd_kafka_metadata_destroy(metadata); };
  std::vector<std::string> names(metadata->topic_cnt);
  for (size_t i = 0; i < names.size(); ++i) names[i] = metadata->topics[i].topic;
  return names;
}

absl::Status CheckPositionTopic(const std::string& name, const TopicFacts& facts) {
  if (facts.cleanup_policy.value_or("compact") == "compact") return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the position topic ", name, " would expire its records; set its cleanup.policy to compact"));
}

// The parts of a letter share a key, so compaction would keep only the last.
absl::Status CheckDeadLetterTopic(const std::string& name, const TopicFacts& facts) {
  if (!facts.cleanup_policy) {
    return TopicFault("cannot tell whether the dead-letter topic ", name,
                      " is compacted; the principal needs the DescribeConfigs right on it");
  }
  if (!facts.compacted()) return absl::OkStatus();
  return TopicFault("the dead-letter topic ", name,
                    " is compacted, which would remove parts of letters; set its cleanup.policy to "
                    "delete, or name another in errors.deadletterqueue.topic.name");
}

}  // namespace walpost

#include "walpost/kafka/kafka_sink.h"

#include <algorithm>
#include <vector>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/kafka/client_properties.h"
#include "walpost/kafka/topic_reader.h"

namespace walpost {
namespace {

constexpr absl::Duration kUnusedProducerLife = absl::Minutes(1);
constexpr int kBrokersDefault = -1;

Properties ConfigOf(OwnTopic topic) {
  // Compaction never touches the newest segment, so keep that small.
  if (topic == OwnTopic::kPosition)
    return {{"cleanup.policy", "compact"}, {"segment.bytes", "67108864"}};
  return {{"cleanup.policy", "delete"}, {"retention.ms", "-1"}};
}

// The brokers' default is often one replica, and the loss of that would lose the position or the
// only copy of an event. So the default is the last resort, for a cluster that is small or that has
// a policy on replicas.
std::vector<int> ReplicationFactorsToTry(OwnTopic topic, const Settings& settings) {
  const int configured = topic == OwnTopic::kPosition ? settings.kafka.position_replication_factor
                                                      : settings.dead_letters.replication_factor;
  if (configured != kBrokersDefault) return {configured};
  return {3, 2, kBrokersDefault};
}

}  // namespace

KafkaSink::KafkaSink(const Settings& settings, const Clock& clock, KafkaLogin login)
    : settings_(settings),
      clock_(clock),
      common_(CommonProperties(settings.kafka)),
      brokers_(settings.kafka, std::move(login), clock),
      consumer_(ConsumerProperties(common_), clock, brokers_),
      topic_creator_(TopicCreatorProperties(common_), clock, brokers_),
      context_{settings, clock, brokers_, consumer_, topic_creator_} {}

absl::StatusOr<std::unique_ptr<KafkaSink>> KafkaSink::Create(const Settings& settings,
                                                             const Clock& clock) {
  ASSIGN_OR_RETURN(KafkaLogin login, ToLibrdkafka(settings.kafka));
  std::unique_ptr<KafkaSink> sink(new KafkaSink(settings, clock, std::move(login)));
  // Started now, it connects while the database is being looked at.
  RETURN_IF_ERROR(sink->consumer_.Get().status());
  return sink;
}

absl::Status KafkaSink::Open(DeliveryListener* listener, Transactions transactions) {
  Close();
  transactional_ = transactions != Transactions::kNone;
  ASSIGN_OR_RETURN(
      producer_,
      Producer::Create(context_, ProducerProperties(settings_.kafka, common_, transactions),
                       listener));
  if (!transactional_) return absl::OkStatus();
  return RetryUntilDeadline(clock_, [&] { return producer_->InitTransactions(); });
}

void KafkaSink::Close() {
  producer_.reset();
  lone_producer_.reset();
}

absl::Status KafkaSink::SendAlone(const EncodedRecord& record) {
  if (transactional_) return producer_->SendAlone(record);
  if (!lone_producer_) {
    ASSIGN_OR_RETURN(lone_producer_,
                     Producer::Create(context_, LoneProducerProperties(settings_.kafka, common_),
                                      /*listener=*/nullptr));
  }
  // Both must pick the same partition for a key, even if the topic has grown meanwhile.
  EncodedRecord placed = record;
  placed.partition = producer_->PartitionOf(record);
  absl::Status outcome = lone_producer_->SendAlone(placed);
  if (placed.partition >= lone_producer_->PartitionsOf(record.topic) && !record.partition &&
      Classify(outcome) == Fault::kEvent)
    return Outage("the topic ", record.topic, " has changed its number of partitions");
  lone_producer_expiry_ = clock_.Now() + kUnusedProducerLife;
  // librdkafka sends nothing more to a topic that it was forbidden, even once the right is given.
  if (Classify(outcome) == Fault::kTopic) lone_producer_.reset();
  return outcome;
}

absl::Status KafkaSink::Poll(absl::Duration timeout, bool flush) {
  consumer_.DropIfUnused();
  topic_creator_.DropIfUnused();
  if (lone_producer_ && clock_.Now() >= lone_producer_expiry_) lone_producer_.reset();
  return producer_->Poll(timeout, flush);
}

absl::StatusOr<std::unique_ptr<Client>> KafkaSink::OpenScanner(Properties overrides) {
  overrides.merge(ScannerProperties(common_));
  return Client::Create(overrides, /*reports=*/nullptr, brokers_);
}

absl::StatusOr<TopicFacts> KafkaSink::Describe(const std::string& topic) {
  ASSIGN_OR_RETURN(const Client* consumer, consumer_.Get());
  ASSIGN_OR_RETURN(const TopicHandle handle, consumer->OpenTopic(topic));
  absl::StatusOr<TopicFacts> facts;
  RETURN_IF_ERROR(RetryUntilDeadline(
      clock_, [&] { return (facts = DescribeTopic(*consumer, handle.get())).status(); }));
  return facts;
}

absl::StatusOr<BrokerFacts> KafkaSink::DescribeBroker() {
  ASSIGN_OR_RETURN(const Client* consumer, consumer_.Get());
  return walpost::DescribeBroker(*consumer);
}

std::string KafkaSink::ClusterId(absl::Duration timeout) {
  const absl::StatusOr<const Client*> consumer = consumer_.Get();
  char* bytes =
      consumer.ok() ? rd_kafka_clusterid((*consumer)->get(), Milliseconds(timeout)) : nullptr;
  std::string id(absl::NullSafeStringView(bytes));
  rd_kafka_mem_free(nullptr, bytes);
  return id;
}

absl::StatusOr<size_t> KafkaSink::Ensure(OwnTopic topic) {
  const std::string& name =
      topic == OwnTopic::kPosition ? settings_.kafka.position_topic : settings_.dead_letters.topic;
  absl::StatusOr<TopicFacts> facts = Describe(name);
  if (absl::IsNotFound(facts.status())) {
    RETURN_IF_ERROR(CreateOwnTopic(topic, name));
    // Each broker learns of a new topic in its own time.
    RETURN_IF_ERROR(RetryUntilDeadline(clock_, [&] {
      facts = Describe(name);
      return absl::IsNotFound(facts.status()) ? Reclassify(facts.status(), Fault::kNoAnswer)
                                              : facts.status();
    }));
    LogInfo("created the topic ", name);
  }
  RETURN_IF_ERROR(facts.status());
  RETURN_IF_ERROR(topic == OwnTopic::kPosition ? CheckPositionTopic(name, *facts)
                                               : CheckDeadLetterTopic(name, *facts));
  return std::min<size_t>(facts->max_batch_bytes.value_or(TopicRules::kDefaultBatchBytes),
                          settings_.kafka.max_request_bytes);
}

absl::Status KafkaSink::CreateOwnTopic(OwnTopic topic, const std::string& name) {
  ASSIGN_OR_RETURN(const Client* consumer, consumer_.Get());
  absl::Status created;
  for (const int replicas : ReplicationFactorsToTry(topic, settings_)) {
    const TopicCreationGroup how = {
        .partitions = 1, .replication_factor = replicas, .config = ConfigOf(topic)};
    created = RetryUntilDeadline(clock_, [&] { return CreateTopic(*consumer, name, how); });
    if (created.ok() || Classify(created) == Fault::kNoAnswer) return created;
  }
  if (Classify(created) != Fault::kTopic) return created;
  return TopicFault(created.message(), ". Create it with one partition",
                    topic == OwnTopic::kPosition ? " and cleanup.policy=compact" : "");
}

absl::Status KafkaSink::Read(const std::string& topic, int64_t tail, Visitor visitor) {
  ASSIGN_OR_RETURN(const Client* consumer, consumer_.Get());
  absl::Status status = ReadTopic(*consumer, clock_, topic, tail, visitor);
  // A new consumer starts from the bootstrap list again.
  if (!status.ok()) consumer_.Drop();
  return status;
}

absl::Status KafkaSink::WriteAll(std::span<const JournalEntry> entries) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Producer> producer,
                   Producer::Create(context_, LoneProducerProperties(settings_.kafka, common_),
                                    /*listener=*/nullptr));
  for (const JournalEntry& entry : entries) {
    const EncodedRecord record = entry.ToRecord(settings_.kafka.position_topic);
    RETURN_IF_ERROR(RetryUntilDeadline(clock_, [&] { return producer->SendAlone(record); }));
  }
  return absl::OkStatus();
}

}  // namespace walpost

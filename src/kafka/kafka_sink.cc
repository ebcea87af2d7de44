#include "walpost/kafka/kafka_sink.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/kafka/client_config.h"
#include "walpost/kafka/topic_reader.h"

namespace walpost {
namespace {

// A crashed relay's transaction holds up committed readers this long, if no other relay starts.
constexpr absl::Duration kTransactionTimeout = absl::Minutes(1);
// The most that brokers allow by default.
constexpr absl::Duration kSnapshotTransactionTimeout = absl::Minutes(15);
constexpr absl::Duration kSocketTimeout = absl::Seconds(10);
constexpr absl::Duration kConsumerLife = absl::Seconds(10);
constexpr size_t kLargestBatchBytes = 1'000'000;
// Dead letters are split to this size where the topic's own limit cannot be read.
constexpr size_t kAssumedLimitBytes = 512 << 10;

class OneReport : public DeliveryListener {
 public:
  void Confirmed(Ticket /*ticket*/) override { confirmed = true; }
  void Refused(Ticket /*ticket*/, const absl::Status& verdict) override { refusal = verdict; }

  bool confirmed = false;
  absl::Status refusal;
};

TopicCreationGroup HowToCreate(OwnTopic topic, const Settings& settings) {
  if (topic == OwnTopic::kPosition) {
    // Compaction never touches the newest segment, so keep that small.
    return {.partitions = 1,
            .config = {{"cleanup.policy", "compact"}, {"segment.bytes", "67108864"}}};
  }
  return {.partitions = 1,
          .replication_factor = settings.dead_letters.replication_factor,
          .config = {{"cleanup.policy", "delete"}, {"retention.ms", "-1"}}};
}

}  // namespace

absl::Status CheckPositionTopic(const std::string& name, const TopicFacts& facts) {
  if (facts.cleanup_policy.value_or("compact") == "compact") return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the position topic ", name, " would expire its records; set its cleanup.policy to compact"));
}

absl::StatusOr<std::unique_ptr<KafkaSink>> KafkaSink::Create(const Settings& settings,
                                                             const Clock& clock) {
  ASSIGN_OR_RETURN(Properties common, ToLibrdkafka(settings.kafka));
  common.insert({{"client.id", "walpost"},
                 {"socket.nagle.disable", "true"},
                 {"socket.keepalive.enable", "true"},
                 {"socket.timeout.ms", absl::StrCat(Milliseconds(kSocketTimeout))},
                 {"socket.connection.setup.timeout.ms", "10000"},
                 {"reconnect.backoff.ms", "20"},
                 {"reconnect.backoff.max.ms", "250"},
                 {"topic.metadata.refresh.fast.interval.ms", "50"}});
  std::unique_ptr<KafkaSink> sink(new KafkaSink(settings, clock, std::move(common)));
  // Started now, it connects while the database is being looked at.
  RETURN_IF_ERROR(sink->Consumer().status());
  return sink;
}

Properties KafkaSink::ProducerProperties() const {
  const KafkaSettings& kafka = settings_.kafka;
  Properties properties = kafka.producer;
  // Records wait for a fuller batch only during a backlog: a relay that is caught up flushes.
  properties.insert(
      {{"linger.ms", "10"},
       {"batch.size", absl::StrCat(std::min<size_t>(kLargestBatchBytes, kafka.max_request_bytes))},
       {"retry.backoff.ms", "50"},
       {"request.timeout.ms", "8000"}});
  properties.insert(common_.begin(), common_.end());
  properties["enable.idempotence"] = "true";
  properties["acks"] = "all";
  // The relay keeps its own limits on size and memory, and they are lower.
  properties["message.max.bytes"] = "1000000000";
  properties["queue.buffering.max.messages"] = "10000000";
  properties["queue.buffering.max.kbytes"] = "2147483647";
  properties["allow.auto.create.topics"] = kafka.topic_creation.empty() ? "true" : "false";
  return properties;
}

absl::Status KafkaSink::Open(DeliveryListener* listener, Transactions transactions) {
  Properties properties = ProducerProperties();
  if (transactions != Transactions::kNone) {
    const absl::Duration timeout = settings_.kafka.transaction_timeout.value_or(
        transactions == Transactions::kLong ? kSnapshotTransactionTimeout : kTransactionTimeout);
    properties["transactional.id"] = settings_.kafka.position_topic;
    properties["transaction.timeout.ms"] = absl::StrCat(Milliseconds(timeout));
    properties["socket.timeout.ms"] = absl::StrCat(Milliseconds(std::min(timeout, kSocketTimeout)));
  } else {
    // A record that timed out would leave a gap that later ones pass.
    properties["message.timeout.ms"] = "0";
    properties["enable.gapless.guarantee"] = "true";
  }
  ASSIGN_OR_RETURN(producer_,
                   Producer::Create(settings_.kafka, properties, clock_, health_, listener));
  if (transactions == Transactions::kNone) return absl::OkStatus();
  return RetryUntilDeadline(clock_, [&] { return producer_->InitTransactions(); });
}

absl::Status KafkaSink::Poll(absl::Duration timeout, bool flush) {
  if (consumer_ && clock_.Now() >= consumer_expiry_) consumer_.reset();
  return producer_->Poll(timeout, flush);
}

absl::StatusOr<const Client*> KafkaSink::Consumer() {
  consumer_expiry_ = clock_.Now() + kConsumerLife;
  if (consumer_) {
    rd_kafka_poll(consumer_->get(), 0);
    return consumer_.get();
  }
  ASSIGN_OR_RETURN(consumer_, Client::Create(ConsumerProperties(), /*reports=*/nullptr, health_));
  return consumer_.get();
}

Properties KafkaSink::ConsumerProperties() const {
  Properties properties = common_;
  properties.insert({{"isolation.level", "read_committed"},
                     {"enable.partition.eof", "true"},
                     {"enable.auto.commit", "false"},
                     {"enable.auto.offset.store", "false"},
                     {"auto.offset.reset", "earliest"},
                     {"allow.auto.create.topics", "false"},
                     {"fetch.wait.max.ms", "5"},
                     {"fetch.error.backoff.ms", "10"},
                     {"queued.max.messages.kbytes", "4096"}});
  return properties;
}

absl::StatusOr<std::unique_ptr<Client>> KafkaSink::OpenScanner() {
  constexpr int kQueueBackoffSince = 0x020200ff;
  Properties properties = ConsumerProperties();
  // librdkafka rests for a second once its queue is full, so that holds several fetches.
  properties["fetch.max.bytes"] = "2097152";
  properties["queued.max.messages.kbytes"] = "16384";
  properties["queued.min.messages"] = "50000";
  if (rd_kafka_version() >= kQueueBackoffSince) properties["fetch.queue.backoff.ms"] = "10";
  return Client::Create(properties, /*reports=*/nullptr, health_);
}

absl::StatusOr<TopicFacts> KafkaSink::Describe(const std::string& topic) {
  ASSIGN_OR_RETURN(const Client* consumer, Consumer());
  ASSIGN_OR_RETURN(const TopicHandle handle, consumer->OpenTopic(topic));
  absl::StatusOr<TopicFacts> facts;
  RETURN_IF_ERROR(RetryUntilDeadline(
      clock_, [&] { return (facts = DescribeTopic(*consumer, handle.get())).status(); }));
  return facts;
}

absl::StatusOr<BrokerFacts> KafkaSink::DescribeBroker() {
  ASSIGN_OR_RETURN(const Client* consumer, Consumer());
  return walpost::DescribeBroker(*consumer);
}

std::string KafkaSink::ClusterId(absl::Duration timeout) {
  const absl::StatusOr<const Client*> consumer = Consumer();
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
    const absl::Status created = RetryUntilDeadline(
        clock_, [&] { return CreateTopic(*consumer_, name, HowToCreate(topic, settings_)); });
    if (absl::IsFailedPrecondition(created)) {
      return absl::FailedPreconditionError(
          absl::StrCat(created.message(), ". Create it with one partition",
                       topic == OwnTopic::kPosition ? " and cleanup.policy=compact" : ""));
    }
    RETURN_IF_ERROR(created);
    RETURN_IF_ERROR(RetryUntilDeadline(clock_, [&] {
      facts = Describe(name);
      return absl::IsNotFound(facts.status())
                 ? absl::DeadlineExceededError(facts.status().message())
                 : facts.status();
    }));
    LogInfo("created the topic ", name);
  }
  RETURN_IF_ERROR(facts.status());
  if (topic == OwnTopic::kPosition) RETURN_IF_ERROR(CheckPositionTopic(name, *facts));
  return std::min<size_t>(facts->max_batch_bytes.value_or(kAssumedLimitBytes),
                          settings_.kafka.max_request_bytes);
}

absl::Status KafkaSink::Read(const std::string& topic, int64_t tail, Visitor visitor) {
  ASSIGN_OR_RETURN(const Client* consumer, Consumer());
  absl::Status status = ReadTopic(*consumer, clock_, topic, tail, visitor);
  // A new consumer starts from the bootstrap list again.
  if (!status.ok()) consumer_.reset();
  return status;
}

absl::Status KafkaSink::Write(const JournalEntry& entry) {
  Properties properties = ProducerProperties();
  properties["allow.auto.create.topics"] = "false";
  OneReport report;
  ASSIGN_OR_RETURN(const std::unique_ptr<Producer> producer,
                   Producer::Create(settings_.kafka, properties, clock_, health_, &report));
  const EncodedRecord record = entry.ToRecord(settings_.kafka.position_topic);
  RETURN_IF_ERROR(RetryUntilDeadline(clock_, [&] { return producer->Admit(record); }));
  RETURN_IF_ERROR(producer->Offer(record, Ticket{}).status());
  const absl::Status status = RetryUntilDeadline(clock_, [&] {
    RETURN_IF_ERROR(producer->Poll(kBrokerCall, /*flush=*/true));
    return report.confirmed ? absl::OkStatus()
                            : absl::DeadlineExceededError(
                                  "Kafka has not confirmed a write to the position topic");
  });
  return report.refusal.ok() ? status : report.refusal;
}

}  // namespace walpost

#include "walpost/kafka/producer.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Java's producer sees added partitions after this long, too.
constexpr absl::Duration kTopicFactsLife = absl::Minutes(5);
// Well inside the time for which a broker remembers an idle producer.
constexpr absl::Duration kProducerRemembered = absl::Minutes(5);
// Records without a key stay on one partition for this many bytes, to make fuller batches.
constexpr size_t kStickyBytes = 64 << 10;
constexpr size_t kUnknownLimit = std::numeric_limits<size_t>::max();

// The errors that are about a record or its topic, not about the connection or the producer.
absl::Status VerdictOf(rd_kafka_resp_err_t error, absl::string_view topic) {
  const auto text = [&] {
    return absl::StrCat("the topic ", topic, " refused it: ", rd_kafka_err2str(error));
  };
  switch (error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return EventFault(absl::StrCat(text(), "; raise its max.message.bytes"));
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return EventFault(text());
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return TopicFault(absl::StrCat(text(), "; the principal needs the Write right on it"));
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
      return TopicFault(text());
    default:
      return absl::OkStatus();
  }
}

std::string PropertyOf(rd_kafka_t* handle, const char* name) {
  std::array<char, 256> value{};
  size_t size = value.size();
  return rd_kafka_conf_get(rd_kafka_conf(handle), name, value.data(), &size) == RD_KAFKA_CONF_OK
             ? value.data()
             : "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> Producer::Create(const KafkaSettings& settings,
                                                           const Properties& properties,
                                                           const Clock& clock, BrokerHealth& health,
                                                           DeliveryListener* listener) {
  std::unique_ptr<Producer> producer(new Producer(settings, clock, listener));
  ASSIGN_OR_RETURN(producer->client_, Client::Create(properties, producer.get(), health));
  producer->transactional_ = properties.contains("transactional.id");
  producer->compresses_ = PropertyOf(producer->client_->get(), "compression.codec") != "none";
  CHECK(absl::SimpleAtoi(PropertyOf(producer->client_->get(), "batch.size"),
                         &producer->batch_bytes_));
  return producer;
}

Producer::~Producer() {
  if (!client_) return;
  listener_ = nullptr;
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(client_->get(), 0);
  // Best effort: otherwise consumers wait until the next producer starts or the transaction
  // expires.
  if (in_transaction_)
    rd_kafka_error_destroy(
        rd_kafka_abort_transaction(client_->get(), Milliseconds(kBrokerCall) / 4));
  for (auto& [name, topic] : topics_) topic.handle.reset();
  client_.reset();
}

absl::Status Producer::InitTransactions() {
  return TransactionStatus(rd_kafka_init_transactions(client_->get(), Milliseconds(kBrokerCall)),
                           "start transactions");
}

absl::Status Producer::Commit() {
  if (!in_transaction_) return absl::OkStatus();
  RETURN_IF_ERROR(
      TransactionStatus(rd_kafka_commit_transaction(client_->get(), Milliseconds(kBrokerCall)),
                        "commit the transaction"));
  in_transaction_ = false;
  return absl::OkStatus();
}

absl::Status Producer::TransactionStatus(rd_kafka_error_t* error, absl::string_view what) {
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> owned(
      error, rd_kafka_error_destroy);
  if (error == nullptr) return absl::OkStatus();
  if (rd_kafka_error_is_retriable(error) != 0)
    return client_->Unanswered(absl::StrCat("the request to ", what));
  const std::string text = absl::StrCat("Kafka cannot ", what, ": ", rd_kafka_error_string(error));
  switch (rd_kafka_error_code(error)) {
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
      return absl::PermissionDeniedError(
          absl::StrCat(text, ". The principal needs Write and Describe on the transactional id ",
                       settings_.position_topic));
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return absl::OutOfRangeError(absl::StrCat(text,
                                                ". Set producer.override.transaction.timeout.ms to "
                                                "the brokers' transaction.max.timeout.ms"));
    default:
      return absl::UnavailableError(text);
  }
}

Producer::Topic* Producer::Find(absl::string_view name) {
  if (last_topic_ != nullptr && last_topic_->name == name) return last_topic_;
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    if (topics_.size() >= kMaxTopics && name != settings_.position_topic) return nullptr;
    found = topics_.emplace(name, Topic{std::string(name)}).first;
  }
  return last_topic_ = &found->second;
}

absl::Status Producer::Admit(const EncodedRecord& record) {
  Topic* topic = Find(record.topic);
  if (topic == nullptr) {
    return TopicFault(
        absl::StrCat("the topic ", record.topic, " would be one more than the ", kMaxTopics,
                     " that one run sends to; check the routing column, or restart walpost"));
  }
  const size_t size_bytes = WireBytes(record);
  if (now_ < topic->expiry && Judge(*topic, record, size_bytes).ok()) [[likely]] {
    return absl::OkStatus();
  }
  // No record is turned away on old facts.
  RETURN_IF_ERROR(Refresh(*topic));
  return Judge(*topic, record, size_bytes);
}

absl::Status Producer::Judge(const Topic& topic, const EncodedRecord& record,
                             size_t size_bytes) const {
  if (size_bytes > static_cast<size_t>(settings_.max_request_bytes)) {
    return EventFault(absl::StrCat(
        "its size of ", size_bytes, " bytes is over the producer's limit of ",
        settings_.max_request_bytes,
        "; raise producer.override.max.request.size and the max.message.bytes of ", topic.name));
  }
  // The topic's limit applies after compression, so then only the broker can tell.
  if (size_bytes > topic.max_batch_bytes && !compresses_) {
    return EventFault(absl::StrCat("its size of ", size_bytes, " bytes is over the limit of ",
                                   topic.max_batch_bytes, " of the topic ", topic.name,
                                   "; raise its max.message.bytes"));
  }
  if (topic.compacted && !record.key)
    return EventFault(absl::StrCat("it has no key, and the topic ", topic.name, " is compacted"));
  if (record.partition && (*record.partition < 0 || *record.partition >= topic.partition_count)) {
    return EventFault(absl::StrCat("it names partition ", *record.partition, ", and the topic ",
                                   topic.name, " has ", topic.partition_count));
  }
  return absl::OkStatus();
}

absl::Status Producer::Refresh(Topic& topic) {
  topic.expiry = absl::InfinitePast();
  const absl::StatusOr<TopicFacts> facts = Describe(topic);
  if (absl::IsNotFound(facts.status()))
    return TopicFault(absl::StrCat(facts.status().message(), "; create it"));
  if (absl::IsPermissionDenied(facts.status()) || absl::IsUnavailable(facts.status()))
    return TopicFault(facts.status().message());
  if (absl::IsFailedPrecondition(facts.status())) return TopicFault(facts.status().message());
  if (absl::IsInvalidArgument(facts.status())) return EventFault(facts.status().message());
  if (absl::IsDeadlineExceeded(facts.status())) clock_.Sleep(absl::Milliseconds(10));
  RETURN_IF_ERROR(facts.status());
  topic.partition_count = facts->partitions;
  topic.partitions.resize(std::max<size_t>(topic.partitions.size(), facts->partitions));
  topic.max_batch_bytes = facts->max_batch_bytes.value_or(kUnknownLimit);
  topic.compacted = absl::StrContains(facts->cleanup_policy.value_or(""), "compact");
  topic.expiry = clock_.Now() + kTopicFactsLife;
  return absl::OkStatus();
}

absl::StatusOr<TopicFacts> Producer::Describe(Topic& topic) {
  if (!topic.handle) {
    ASSIGN_OR_RETURN(topic.handle, client_->OpenTopic(topic.name, &topic));
  }
  absl::StatusOr<TopicFacts> facts = DescribeTopic(*client_, topic.handle.get());
  if (!absl::IsNotFound(facts.status()) || topic.name == settings_.position_topic) return facts;
  for (const TopicCreationGroup& group : settings_.topic_creation) {
    if (!group.topics.Allows(topic.name)) continue;
    RETURN_IF_ERROR(CreateTopic(*client_, topic.name, group));
    return DescribeTopic(*client_, topic.handle.get());
  }
  return facts;
}

int32_t Producer::ChoosePartition(Topic& topic, const EncodedRecord& record, size_t size_bytes) {
  if (record.partition) return *record.partition;
  if (record.key) {
    return rd_kafka_msg_partitioner_murmur2(topic.handle.get(), PointerTo(record.key),
                                            record.key->size(), topic.partition_count, nullptr,
                                            nullptr);
  }
  topic.keyless_bytes += size_bytes;
  return static_cast<int32_t>(topic.keyless_bytes / kStickyBytes % topic.partition_count);
}

absl::StatusOr<bool> Producer::Offer(const EncodedRecord& record, Ticket ticket) {
  RETURN_IF_ERROR(failure_);
  Topic& topic = *Find(record.topic);
  const size_t size_bytes = WireBytes(record);
  const int32_t index = ChoosePartition(topic, record, size_bytes);
  Partition& partition = topic.partitions[index];
  if (partition.unconfirmed_records > 0) {
    if (now_ >= partition.known_until) return false;
    // librdkafka has one batch size for all topics, and never splits a batch that is too large.
    if (topic.max_batch_bytes < batch_bytes_ &&
        partition.offered_bytes + size_bytes > topic.max_batch_bytes)
      return false;
  }
  if (transactional_ && !in_transaction_) {
    RETURN_IF_ERROR(
        TransactionStatus(rd_kafka_begin_transaction(client_->get()), "begin a transaction"));
    in_transaction_ = true;
  }
  RETURN_IF_ERROR(Produce(topic, index, record, ticket));
  ++partition.unconfirmed_records;
  partition.offered_bytes += size_bytes;
  return true;
}

absl::Status Producer::Produce(Topic& topic, int32_t partition, const EncodedRecord& record,
                               Ticket ticket) {
  HeaderLists::List headers = header_lists_.Make(record.headers);
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      client_->get(), RD_KAFKA_VTYPE_RKT, topic.handle.get(), RD_KAFKA_VTYPE_PARTITION, partition,
      RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, PointerTo(record.key),
      SizeOf(record.key), RD_KAFKA_VTYPE_VALUE, PointerTo(record.value), SizeOf(record.value),
      RD_KAFKA_VTYPE_TIMESTAMP, record.timestamp_ms.value_or(0), RD_KAFKA_VTYPE_OPAQUE,
      reinterpret_cast<void*>(static_cast<uintptr_t>(ticket)), RD_KAFKA_VTYPE_HEADERS,
      headers.get(), RD_KAFKA_VTYPE_END);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) [[likely]] {
    [[maybe_unused]] const rd_kafka_headers_t* owned_by_record = headers.release();
    return absl::OkStatus();
  }
  // A record that was never queued would not stop the transaction from committing without it.
  Poll(absl::ZeroDuration(), /*flush=*/false).IgnoreError();
  failure_.Update(absl::UnavailableError(
      absl::StrCat("cannot send to the topic ", topic.name, ": ", rd_kafka_err2str(error))));
  return failure_;
}

absl::Status Producer::Poll(absl::Duration timeout, bool flush) {
  rd_kafka_t* handle = client_->get();
  remembered_until_ = clock_.Now() + kProducerRemembered;
  if (flush) {
    rd_kafka_flush(handle, Milliseconds(timeout));
  } else {
    rd_kafka_poll(handle, Milliseconds(timeout));
  }
  now_ = clock_.Now();
  std::array<char, 512> reason;
  if (rd_kafka_fatal_error(handle, reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    // The reports that say what was refused come a moment after the error that ends the producer.
    if (failure_.ok()) rd_kafka_flush(handle, Milliseconds(kBrokerCall) / 2);
    failure_.Update(
        absl::UnavailableError(absl::StrCat("the Kafka producer has failed: ", reason.data())));
  }
  return failure_;
}

void Producer::OnDelivery(rd_kafka_message_t& message) {
  if (listener_ == nullptr) return;
  Topic& topic = *static_cast<Topic*>(rd_kafka_topic_opaque(message.rkt));
  const auto ticket = static_cast<Ticket>(reinterpret_cast<uintptr_t>(message._private));
  if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) [[likely]] {
    Partition& partition = topic.partitions[message.partition];
    if (--partition.unconfirmed_records == 0) partition.offered_bytes = 0;
    partition.known_until = remembered_until_;
    rd_kafka_headers_t* headers = nullptr;
    rd_kafka_message_detach_headers(&message, &headers);
    header_lists_.Reuse(HeaderLists::List(headers));
    listener_->Confirmed(ticket);
    return;
  }
  const absl::Status verdict = VerdictOf(message.err, topic.name);
  if (!verdict.ok()) listener_->Refused(ticket, verdict);
  failure_.Update(
      absl::UnavailableError(absl::StrCat("Kafka did not take a batch for the topic ", topic.name,
                                          ": ", rd_kafka_err2str(message.err))));
}

}  // namespace walpost

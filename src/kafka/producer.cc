#include "walpost/kafka/producer.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/arena.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr absl::Duration kWatchInterval = absl::Milliseconds(500);
constexpr int64_t kNearLatencyUs = 5000;
constexpr absl::Duration kLoneRecordPoll = absl::Milliseconds(100);
// Brokers measure a quota over 11 s, so one that has throttled within that time may do so again.
constexpr absl::Duration kQuotaWindow = absl::Seconds(11);

// The errors that are about a record or its topic. OK for those about the connection or producer.
absl::Status VerdictOf(rd_kafka_resp_err_t error, absl::string_view topic, bool has_timestamp) {
  const std::string text =
      absl::StrCat("the topic ", topic, " refused it: ", rd_kafka_err2str(error));
  switch (error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      return EventFault(text, "; raise its max.message.bytes");
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return EventFault(text, "; raise its segment.bytes");
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      if (!has_timestamp)
        return TopicFault(text, "; this host's clock and the broker's disagree, so set them");
      return EventFault(text, "; raise its message.timestamp.before.max.ms or .after.max.ms");
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return EventFault(text);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return TopicFault(text, "; the principal needs the Write right on it");
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
      return TopicFault(text);
    default:
      return absl::OkStatus();
  }
}

std::string PropertyOf(const Client& client, const char* name) {
  std::array<char, 256> value{};
  size_t size = value.size();
  const rd_kafka_conf_t* conf = rd_kafka_conf(client.get());
  return rd_kafka_conf_get(conf, name, value.data(), &size) == RD_KAFKA_CONF_OK ? value.data() : "";
}

}  // namespace

Producer::Producer(ProducerContext& context, DeliveryListener* listener)
    : context_(context),
      listener_(listener),
      batching_{context.clock},
      now_(context.clock.Now()),
      wall_time_ms_(context.clock.WallTimeUs() / 1000),
      next_watch_(now_ + kWatchInterval),
      last_report_(now_) {}

absl::StatusOr<std::unique_ptr<Producer>> Producer::Create(ProducerContext& context,
                                                           const Properties& properties,
                                                           DeliveryListener* listener) {
  std::unique_ptr<Producer> producer(new Producer(context, listener));
  ASSIGN_OR_RETURN(producer->client_, Client::Create(properties, producer.get(), context.brokers));
  const Client& client = *producer->client_;
  producer->reports_.reset(rd_kafka_queue_get_main(client.get()));
  producer->topics_ = std::make_unique<ProducerTopics>(
      context, client, /*compresses=*/PropertyOf(client, "compression.codec") != "none");
  producer->transactional_ = properties.contains("transactional.id");
  // A batch that is lost or overtaken aborts its transaction, so committed readers never see that.
  producer->batching_.pipelining = producer->transactional_;
  double linger_ms = 0;
  CHECK(absl::SimpleAtoi(PropertyOf(client, "batch.size"), &producer->batching_.batch_bytes));
  CHECK(absl::SimpleAtod(PropertyOf(client, "linger.ms"), &linger_ms));
  producer->batching_.linger = absl::Milliseconds(linger_ms);
  return producer;
}

Producer::~Producer() {
  if (!client_) return;
  closing_ = true;
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(client_->get(), 0);
  // Best effort: otherwise consumers wait until the next producer starts or the transaction
  // expires.
  if (in_transaction_)
    rd_kafka_error_destroy(
        rd_kafka_abort_transaction(client_->get(), Milliseconds(kBrokerCall) / 4));
}

absl::Status Producer::InitTransactions() {
  return TransactionStatus(rd_kafka_init_transactions(client_->get(), Milliseconds(kBrokerCall)),
                           "start transactions");
}

absl::Status Producer::Commit() {
  RETURN_IF_ERROR(failure_);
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
                       context_.settings.kafka.position_topic));
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return absl::OutOfRangeError(absl::StrCat(text,
                                                ". Set producer.override.transaction.timeout.ms to "
                                                "the brokers' transaction.max.timeout.ms"));
    default:
      return Outage(text);
  }
}

absl::StatusOr<Admission> Producer::Admit(const EncodedRecord& record) {
  ProducerTopic* topic = topics_->Find(record.topic);
  if (topic == nullptr) {
    return TopicFault("the topic ", record.topic, " would be one more than the ", kMaxTopics,
                      " that one run sends to; check the routing column, or restart walpost");
  }
  const size_t size_bytes = WireBytes(record);
  if (now_ < topic->expiry) [[likely]] {
    absl::StatusOr<Admission> admission = topic->rules.Judge(record, size_bytes, wall_time_ms_);
    if (admission.ok()) return admission;
  }
  // No record is turned away on old facts, so ask again. But a question behind throttled requests
  // would time out, and librdkafka would then send those requests again.
  const absl::Time paused_until = context_.throttle.until();
  if (now_ < paused_until || (handed_over_records_ > 0 && now_ < paused_until + kQuotaWindow)) {
    RETURN_IF_ERROR(Poll(kLoneRecordPoll, /*flush=*/handed_over_records_ > 0));
    return NoAnswer("Kafka throttles this client");
  }
  const absl::Status refreshed = topics_->Refresh(*topic);
  if (Classify(refreshed) == Fault::kNoAnswer) context_.clock.Sleep(absl::Milliseconds(10));
  RETURN_IF_ERROR(refreshed);
  wall_time_ms_ = context_.clock.WallTimeUs() / 1000;
  return topic->rules.Judge(record, size_bytes, wall_time_ms_);
}

absl::StatusOr<bool> Producer::Offer(const EncodedRecord& record, Ticket ticket) {
  RETURN_IF_ERROR(failure_);
  if (!releasable_.empty()) RETURN_IF_ERROR(ReleaseHeldBack());
  const size_t payload_bytes = SizeOf(record.key) + SizeOf(record.value);
  if (!context_.throttle.Admits(now_, unconfirmed_bytes_, payload_bytes)) return false;
  if (transactional_ && !in_transaction_) {
    RETURN_IF_ERROR(
        TransactionStatus(rd_kafka_begin_transaction(client_->get()), "begin a transaction"));
    in_transaction_ = true;
  }
  ProducerTopic& topic = *topics_->Find(record.topic);
  const size_t size_bytes = WireBytes(record);
  const int32_t partition = topic.ChoosePartition(record, size_bytes);
  RecordQueue& held_back = topic.partitions[partition].held_back;
  unconfirmed_bytes_ += payload_bytes;
  if (topic.unconfirmed_records++ == 0) topic.progressed = true;
  const bool goes_now = held_back.empty() && MayHandOver(topic, partition, size_bytes);
  if (held_back.empty() && topic.partitions[partition].gate.idle()) ++partitions_in_use_;
  if (goes_now) [[likely]] {
    RETURN_IF_ERROR(HandOver(topic, partition, record, ticket, size_bytes));
    return true;
  }
  held_back.Push(record, ticket);
  ++held_back_records_;
  return true;
}

absl::Status Producer::SendAlone(const EncodedRecord& record) {
  if (!lone_) {
    RETURN_IF_ERROR(Admit(record).status());
    ASSIGN_OR_RETURN(const bool taken, Offer(record, Ticket{}));
    if (taken) lone_ = {.has_timestamp = record.timestamp_ms.value_or(0) != 0};
  }
  const absl::Status polled = Poll(kLoneRecordPoll, /*flush=*/lone_.has_value());
  if (!lone_ || !lone_->outcome) {
    RETURN_IF_ERROR(polled);
    return NoAnswer("Kafka has not confirmed a write to the topic ", record.topic);
  }
  absl::Status outcome = *std::move(lone_->outcome);
  lone_.reset();
  TopicRules& rules = topics_->Find(record.topic)->rules;
  if (outcome.ok() && !rules.facts.max_batch_bytes && !rules.compresses) {
    rules.assumed_batch_bytes = std::max(rules.assumed_batch_bytes, WireBytes(record));
    context_.assumed_batch_bytes[record.topic] = rules.assumed_batch_bytes;
  }
  return outcome;
}

bool Producer::MayHandOver(const ProducerTopic& topic, int32_t partition, size_t size_bytes) {
  const BatchGate& gate = topic.partitions[partition].gate;
  // librdkafka queues a batch's reports before it sends the next, and the gate must know of them.
  if (!gate.idle() && rd_kafka_queue_length(reports_.get()) > 0) rd_kafka_poll(client_->get(), 0);
  return gate.Admits(size_bytes, topic.rules.max_batch_bytes(), batching_);
}

absl::Status Producer::HandOver(ProducerTopic& topic, int32_t partition,
                                const EncodedRecord& record, Ticket ticket, size_t size_bytes) {
  RETURN_IF_ERROR(failure_);
  topic.partitions[partition].gate.Add(size_bytes, batching_);
  HeaderLists::List headers = header_lists_.Make(record.headers);
  int flags = RD_KAFKA_MSG_F_COPY;
  if (size_bytes > Arena::kRetainedBytes && record.arena != nullptr) [[unlikely]] {
    if (std::shared_ptr<const void> owner = record.arena->Share(record.value.value_or(""))) {
      lent_values_[ticket] = std::move(owner);
      flags = 0;
    }
  }
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      client_->get(), RD_KAFKA_VTYPE_RKT, topic.handle.get(), RD_KAFKA_VTYPE_PARTITION, partition,
      RD_KAFKA_VTYPE_MSGFLAGS, flags, RD_KAFKA_VTYPE_KEY, PointerTo(record.key), SizeOf(record.key),
      RD_KAFKA_VTYPE_VALUE, PointerTo(record.value), SizeOf(record.value), RD_KAFKA_VTYPE_TIMESTAMP,
      record.timestamp_ms.value_or(0), RD_KAFKA_VTYPE_OPAQUE,
      reinterpret_cast<void*>(static_cast<uintptr_t>(ticket)), RD_KAFKA_VTYPE_HEADERS,
      headers.get(), RD_KAFKA_VTYPE_END);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) [[likely]] {
    [[maybe_unused]] const rd_kafka_headers_t* owned_by_record = headers.release();
    ++handed_over_records_;
    return absl::OkStatus();
  }
  // A refused batch may be the cause, and its reports say more.
  rd_kafka_flush(client_->get(), Milliseconds(kLoneRecordPoll));
  // A record that was never queued would not stop the transaction from committing without it.
  failure_.Update(Outage("cannot send to the topic ", topic.name, ": ", rd_kafka_err2str(error)));
  return failure_;
}

absl::Status Producer::ReleaseHeldBack() {
  while (!releasable_.empty() && now_ >= context_.throttle.until()) {
    const auto [topic, partition] = releasable_.back();
    releasable_.pop_back();
    for (RecordQueue& queue = topic->partitions[partition].held_back; !queue.empty(); queue.Pop()) {
      const auto [record, ticket] = queue.Front(released_headers_);
      const size_t size_bytes = WireBytes(record);
      if (!MayHandOver(*topic, partition, size_bytes)) break;
      RETURN_IF_ERROR(HandOver(*topic, partition, record, ticket, size_bytes));
      --held_back_records_;
    }
  }
  return absl::OkStatus();
}

absl::Status Producer::Poll(absl::Duration timeout, bool flush) {
  rd_kafka_t* handle = client_->get();
  RETURN_IF_ERROR(ReleaseHeldBack());
  // Records that are held back wait for those ahead of them, which must not linger as well.
  if (handed_over_records_ > 0 && (flush || (holds_back() && timeout > absl::ZeroDuration()))) {
    ++batching_.flushes;
    // A flush returns only once all partitions are confirmed, and each may go on before that.
    rd_kafka_flush(handle,
                   holds_back() ? std::min(1, Milliseconds(timeout)) : Milliseconds(timeout));
  } else {
    rd_kafka_poll(handle, Milliseconds(timeout));
  }
  now_ = context_.clock.Now();
  std::array<char, 512> reason;
  if (rd_kafka_fatal_error(handle, reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    // The reports that say what was refused come a moment after the error that ends the producer.
    if (failure_.ok()) rd_kafka_flush(handle, Milliseconds(kBrokerCall) / 2);
    failure_.Update(Outage("the Kafka producer has failed: ", reason.data()));
  }
  if (failure_.ok() && now_ >= next_watch_) failure_.Update(Watch());
  RETURN_IF_ERROR(failure_);
  return ReleaseHeldBack();
}

absl::Status Producer::Watch() {
  RETURN_IF_ERROR(client_->CheckCredentials());
  wall_time_ms_ = context_.clock.WallTimeUs() / 1000;
  const absl::Time paused_until = context_.throttle.until();
  // These requests would time out in the pause and be sent again and again. That happens when a
  // quota is first met, since later producers keep within it.
  if (handed_over_records_ > 0 && now_ > last_report_ + kWatchInterval &&
      paused_until > last_report_ + context_.settings.kafka.request_timeout &&
      paused_until > now_) {
    return RestartSession("Kafka throttles this client for longer than a request may take");
  }
  absl::Status status = now_ < paused_until ? absl::OkStatus() : topics_->FindVanished();
  now_ = context_.clock.Now();
  next_watch_ = now_ + kWatchInterval;
  return status;
}

void Producer::OnThrottle(absl::Duration pause) {
  last_report_ = context_.clock.Now();
  context_.throttle.OnPause(last_report_, pause, unconfirmed_bytes_);
}

void Producer::OnDelivery(rd_kafka_message_t& message) {
  if (closing_) return;
  auto& topic = *static_cast<ProducerTopic*>(rd_kafka_topic_opaque(message.rkt));
  const auto ticket = static_cast<Ticket>(reinterpret_cast<uintptr_t>(message._private));
  ProducerTopic::Partition& partition = topic.partitions[message.partition];
  partition.gate.Remove();
  if (!lent_values_.empty()) lent_values_.erase(ticket);
  if (partition.gate.idle() && partition.held_back.empty()) {
    --partitions_in_use_;
  } else if (partition.gate.idle()) {
    releasable_.emplace_back(&topic, message.partition);
  }
  --handed_over_records_;
  --topic.unconfirmed_records;
  topic.progressed = true;
  unconfirmed_bytes_ -= message.key_len + message.len;
  // When a batch succeeds, librdkafka reports the failed ones before it as delivered too, trusting
  // the broker to have checked their sequence numbers. Only the lack of an offset tells them apart.
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR || message.offset < 0) [[unlikely]] {
    OnFailure(message, topic, ticket);
    return;
  }
  // Offsets only rise, so this is a new topic, which lacks all else that was stored in the old one.
  if (topic.name == context_.settings.kafka.position_topic &&
      message.offset <= std::exchange(position_offset_, message.offset)) [[unlikely]] {
    failure_.Update(Outage("the position topic ", topic.name, " has been created again"));
    return;
  }
  context_.throttle.OnConfirmed(message.key_len + message.len);
  if (is_far_ != false) is_far_ = rd_kafka_message_latency(&message) > kNearLatencyUs;
  rd_kafka_headers_t* headers = nullptr;
  rd_kafka_message_detach_headers(&message, &headers);
  header_lists_.Reuse(HeaderLists::List(headers));
  if (lone_) [[unlikely]] {
    lone_->outcome = absl::OkStatus();
  } else {
    listener_->Confirmed(ticket);
  }
}

void Producer::OnFailure(const rd_kafka_message_t& message, ProducerTopic& topic, Ticket ticket) {
  // A transaction fails before it sends anything to a topic that it may not write to, and
  // librdkafka then purges all its records.
  const bool forbidden = transactional_ && message.err == RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
                         TransactionError() == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  const absl::Status verdict =
      VerdictOf(forbidden ? RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED : message.err, topic.name,
                !lone_ || lone_->has_timestamp);
  if (lone_ && !verdict.ok()) {
    lone_->outcome = verdict;
    if (!transactional_) return;
  } else if (!verdict.ok()) {
    listener_->Refused(ticket, verdict);
    if (message.err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
      LowerAssumedLimit(topic, refused_bytes_ += message.key_len + message.len);
  }
  failure_.Update(Outage("Kafka did not take a batch for the topic ", topic.name, ": ",
                         message.err == RD_KAFKA_RESP_ERR_NO_ERROR
                             ? "it failed, and a later one succeeded"
                             : rd_kafka_err2str(message.err)));
}

// librdkafka tells what failed the open transaction only in answer to a call, and this one cannot
// succeed while a transaction is open.
rd_kafka_resp_err_t Producer::TransactionError() {
  if (!transaction_error_) {
    rd_kafka_error_t* error = rd_kafka_begin_transaction(client_->get());
    transaction_error_ = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
  }
  return *transaction_error_;
}

// Each guess that is still too high costs a session, and one that is too low only smaller batches.
void Producer::LowerAssumedLimit(const ProducerTopic& topic, size_t refused_bytes) {
  context_.assumed_batch_bytes[topic.name] =
      std::min(topic.rules.assumed_batch_bytes, refused_bytes) / 8;
}

}  // namespace walpost

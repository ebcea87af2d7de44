#include "walpost/kafka/signal_topic.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/kafka/admin.h"
#include "walpost/kafka/client_properties.h"
#include "walpost/kafka/topic_reader.h"

namespace walpost {
namespace {

constexpr size_t kMostSignalsWaiting = 100;
constexpr absl::Duration kSignalSlice = absl::Milliseconds(100);
constexpr absl::Duration kLongestSignalRetryPause = absl::Seconds(5);

using SignalRecord = std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)>;

// The topic is nearly always idle, and the broker answers at once when a record arrives.
Properties SignalConsumerProperties(const KafkaSettings& kafka) {
  Properties properties = ConsumerProperties(CommonProperties(kafka));
  properties["fetch.wait.max.ms"] = "500";
  properties["fetch.error.backoff.ms"] = "500";
  properties["enable.partition.eof"] = "false";
  return properties;
}

}  // namespace

SignalTopic::SignalTopic(const Settings& settings, const Clock& clock, KafkaLogin login)
    : settings_(settings),
      clock_(clock),
      consumer_(SignalConsumerProperties(settings.signals.kafka)),
      brokers_(settings.signals.kafka, std::move(login), clock) {}

absl::StatusOr<std::unique_ptr<SignalTopic>> SignalTopic::Create(const Settings& settings,
                                                                 const Clock& clock) {
  absl::StatusOr<KafkaLogin> login = ToLibrdkafka(settings.signals.kafka);
  if (!login.ok()) return Annotate(login.status(), "the signal topic's consumer");
  return std::unique_ptr<SignalTopic>(new SignalTopic(settings, clock, *std::move(login)));
}

absl::Status SignalTopic::Probe() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> consumer,
                   Client::Create(ConsumerProperties(CommonProperties(settings_.signals.kafka)),
                                  /*reports=*/nullptr, brokers_));
  ASSIGN_OR_RETURN(const TopicHandle topic, consumer->OpenTopic(settings_.signals.topic));
  absl::StatusOr<int> partitions;
  RETURN_IF_ERROR(RetryUntilDeadline(
      clock_, [&] { return (partitions = CountPartitions(*consumer, topic.get())).status(); }));
  // Only a fetch shows the Read right.
  RETURN_IF_ERROR(ConsumeTopic(*consumer, clock_, topic.get(), {{.start = RD_KAFKA_OFFSET_END}},
                               [](const rd_kafka_message_t&) { return absl::OkStatus(); }));
  if (*partitions == 1) return absl::OkStatus();
  return TopicFault("it has ", *partitions,
                    " partitions, and only partition 0 is read; create it with one");
}

void SignalTopic::Open(int64_t offset) {
  Close();
  if (std::exchange(taken_offset_, offset) != offset) arrived_ = {};
  clock_.ClearStop();
  thread_ = std::thread(&SignalTopic::Run, this, arrived_.next_offset.value_or(offset));
}

void SignalTopic::Close() {
  clock_.RequestStop();
  if (thread_.joinable()) thread_.join();
}

SignalChannel::Batch SignalTopic::Take() {
  const std::lock_guard lock(mutex_);
  taken_offset_ = arrived_.next_offset.value_or(taken_offset_);
  return std::exchange(arrived_, {});
}

bool SignalTopic::HasMessage() {
  const std::lock_guard lock(mutex_);
  return !arrived_.messages.empty();
}

void SignalTopic::Run(int64_t offset) {
  SetLogConnector(settings_.name);
  Backoff backoff(clock_, kSignalSlice, kLongestSignalRetryPause);
  absl::Status reported;
  do {
    const int64_t before = offset;
    const absl::Status status = Read(offset);
    if (clock_.stop_requested()) return;
    if (status != reported || offset != before) {
      LogWarning("cannot read signals from the topic ", settings_.signals.topic, ": ",
                 status.message(), ". Events go on, and walpost keeps trying");
    }
    reported = status;
  } while (!clock_.WaitForStop(backoff.Next()));
}

// Returns only for an error or a stop.
absl::Status SignalTopic::Read(int64_t& offset) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> consumer,
                   Client::Create(consumer_, /*reports=*/nullptr, brokers_));
  ASSIGN_OR_RETURN(const TopicHandle topic, consumer->OpenTopic(settings_.signals.topic));
  RETURN_IF_ERROR(
      RetryUntilDeadline(clock_, [&] { return CountPartitions(*consumer, topic.get()).status(); }));
  if (offset < 0) {
    ASSIGN_OR_RETURN(offset, FindDebeziumsOffset());
    // It is stored at once, since other connectors may share the group and move it on.
    Hand(offset, nullptr);
  }
  if (rd_kafka_consume_start(topic.get(), 0, offset) != 0)
    return Outage(rd_kafka_err2str(rd_kafka_last_error()));
  const absl::Cleanup stop = [&] { rd_kafka_consume_stop(topic.get(), 0); };
  while (!clock_.stop_requested()) {
    // Serves the client's own queue, where errors of connections would pile up.
    rd_kafka_poll(consumer->get(), 0);
    RETURN_IF_ERROR(consumer->CheckCredentials());
    if (IsFull()) {
      clock_.WaitForStop(kSignalSlice);
      continue;
    }
    const SignalRecord record(rd_kafka_consume(topic.get(), 0, Milliseconds(kSignalSlice)),
                              rd_kafka_message_destroy);
    if (!record) continue;
    if (record->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
      return TopicFault("the principal needs the Read right on it");
    if (record->err != RD_KAFKA_RESP_ERR_NO_ERROR)
      return Outage(rd_kafka_message_errstr(record.get()));
    offset = record->offset + 1;
    Hand(offset, record.get());
  }
  return StopRequested();
}

// Zero stands for the earliest record: an offset that is out of range resets to that.
absl::StatusOr<int64_t> SignalTopic::FindDebeziumsOffset() {
  const SignalSettings& signals = settings_.signals;
  if (signals.group.empty()) return 0;
  Properties properties = consumer_;
  properties["group.id"] = signals.group;
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> member,
                   Client::Create(properties, /*reports=*/nullptr, brokers_));
  const std::unique_ptr<rd_kafka_topic_partition_list_t,
                        decltype(&rd_kafka_topic_partition_list_destroy)>
      list(rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  rd_kafka_topic_partition_list_add(list.get(), signals.topic.c_str(), 0);
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  RETURN_IF_ERROR(RetryUntilDeadline(clock_, [&] {
    error = rd_kafka_committed(member->get(), list.get(), Milliseconds(5 * kSignalSlice));
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = list->elems[0].err;
    // A refusal to name the group's coordinator comes only by the consumer's queue.
    while (const SignalRecord event{rd_kafka_consumer_poll(member->get(), 0),
                                    rd_kafka_message_destroy}) {
      if (event->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) error = event->err;
    }
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR ||
        error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
      return absl::OkStatus();
    return member->Unanswered(absl::StrCat("with the offset of the group ", signals.group));
  }));
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return std::max<int64_t>(list->elems[0].offset, 0);
  LogInfo("reading the signal topic from its start, since the principal may not Describe the ",
          "group ", signals.group, ", where Debezium kept its offset");
  return 0;
}

void SignalTopic::Hand(int64_t next_offset, const rd_kafka_message_t* message) {
  const std::lock_guard lock(mutex_);
  arrived_.next_offset = next_offset;
  if (message == nullptr || message->len == 0) return;
  const absl::string_view key(static_cast<const char*>(message->key), message->key_len);
  std::string place = absl::StrCat("offset ", message->offset, " of ", settings_.signals.topic);
  if (key != settings_.topic_prefix) {
    // Connectors may share the topic, but a record with no key is for none of them.
    Log(key.empty() ? LogLevel::kWarning : LogLevel::kDebug,
        absl::StrCat("ignored the signal at ", place, ": its key is not ", settings_.topic_prefix));
    return;
  }
  arrived_.messages.push_back({std::string(static_cast<const char*>(message->payload),
                                           std::min(message->len, kMaxSignalBytes + 1)),
                               std::move(place)});
}

bool SignalTopic::IsFull() {
  const std::lock_guard lock(mutex_);
  return arrived_.messages.size() >= kMostSignalsWaiting;
}

}  // namespace walpost

#include "walpost/kafka/topic_tail.h"

#include <memory>

#include "absl/cleanup/cleanup.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/stoppable_clock.h"

namespace walpost {
namespace {

// A consumer can lose track of brokers that were all away, and a new one starts from the bootstrap
// list again. It also logs in with the present credentials.
constexpr absl::Duration kNewConsumerAfter = absl::Seconds(5);
constexpr int kTailSliceMs = 50;

absl::Status TailWithNewConsumer(
    KafkaSink& sink, const Clock& clock, const std::string& name, std::vector<int64_t>& offsets,
    absl::FunctionRef<void(absl::string_view, absl::string_view)> visit,
    absl::FunctionRef<void()> idle) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> consumer, sink.OpenScanner());
  ASSIGN_OR_RETURN(const TopicHandle topic, consumer->OpenTopic(name));
  const QueueHandle queue(rd_kafka_queue_new(consumer->get()));
  int32_t started = 0;
  const absl::Cleanup stop = [&] {
    for (int32_t i = 0; i < started; ++i) rd_kafka_consume_stop(topic.get(), i);
  };
  for (; started < std::ssize(offsets); ++started) {
    if (rd_kafka_consume_start_queue(topic.get(), started, offsets[started], queue.get()) != 0)
      return Outage("cannot read the topic ", name, ": ", rd_kafka_err2str(rd_kafka_last_error()));
  }
  absl::Time deadline = clock.Now() + kNewConsumerAfter;
  while (!clock.stop_requested() && clock.Now() < deadline) {
    const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
        rd_kafka_consume_queue(queue.get(), kTailSliceMs), rd_kafka_message_destroy);
    if (!message) {
      rd_kafka_poll(consumer->get(), 0);
      idle();
    } else if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      offsets[message->partition] = message->offset + 1;
      visit({static_cast<const char*>(message->key), message->key_len},
            {static_cast<const char*>(message->payload), message->len});
      deadline = clock.Now() + kNewConsumerAfter;
    } else if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      return TopicFault("the principal needs the Read right on the topic ", name);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TailTopic(KafkaSink& sink, const Clock& clock, const std::string& name,
                       std::vector<int64_t> offsets,
                       absl::FunctionRef<void(absl::string_view, absl::string_view)> visit,
                       absl::FunctionRef<void()> idle) {
  while (!clock.stop_requested()) {
    absl::Status status = TailWithNewConsumer(sink, clock, name, offsets, visit, idle);
    if (status.ok()) continue;
    if (Classify(status) != Fault::kOutage && Classify(status) != Fault::kNoAnswer) return status;
    SleepUnlessStopped(absl::Milliseconds(kTailSliceMs), clock);
  }
  return absl::OkStatus();
}

}  // namespace walpost

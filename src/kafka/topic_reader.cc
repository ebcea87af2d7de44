#include "walpost/kafka/topic_reader.h"

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/kafka/admin.h"

namespace walpost {
namespace {

constexpr absl::Duration kLongestQuiet = absl::Seconds(10);
constexpr int kConsumeSliceMs = 100;
constexpr int64_t kEndUnknown = -1;
constexpr int64_t kEndReached = -2;

using MessageHandle = std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)>;

// A committed reader's end of partition is the start of the oldest open transaction, and newer
// records may lie behind that. So read on until what was then the true end.
bool ReachesEnd(const Client& consumer, const std::string& name, int32_t partition,
                int64_t next_offset, int64_t& end) {
  int64_t low = 0;
  if (end == kEndUnknown)
    rd_kafka_get_watermark_offsets(consumer.get(), name.c_str(), partition, &low, &end);
  if (end == kEndReached || next_offset < end) return false;
  end = kEndReached;
  return true;
}

absl::Status Visit(const rd_kafka_message_t& message, JournalStore::Visitor visitor) {
  const absl::string_view key(static_cast<const char*>(message.key), message.key_len);
  if (message.payload == nullptr) return visitor(key, std::nullopt);
  return visitor(key, absl::string_view(static_cast<const char*>(message.payload), message.len));
}

}  // namespace

absl::Status ReadTopic(const Client& consumer, const Clock& clock, const std::string& name,
                       int64_t tail, JournalStore::Visitor visitor) {
  ASSIGN_OR_RETURN(const TopicHandle topic, consumer.OpenTopic(name));
  absl::StatusOr<int> partitions;
  RETURN_IF_ERROR(RetryUntilDeadline(
      clock, [&] { return (partitions = CountPartitions(consumer, topic.get())).status(); }));
  const OffsetRange range = {tail > 0 ? RD_KAFKA_OFFSET_TAIL(tail) : RD_KAFKA_OFFSET_BEGINNING};
  return ConsumeTopic(consumer, clock, topic.get(), std::vector(*partitions, range),
                      [&](const rd_kafka_message_t& message) { return Visit(message, visitor); });
}

absl::Status ConsumeTopic(const Client& consumer, const Clock& clock, rd_kafka_topic_t* topic,
                          const std::vector<OffsetRange>& ranges,
                          absl::FunctionRef<absl::Status(const rd_kafka_message_t&)> visit) {
  const std::string name = rd_kafka_topic_name(topic);
  const QueueHandle queue(rd_kafka_queue_new(consumer.get()));
  std::vector<int64_t> ends;
  const absl::Cleanup stop = [&] {
    for (size_t i = 0; i < ends.size(); ++i) rd_kafka_consume_stop(topic, static_cast<int32_t>(i));
  };
  for (int i = 0; i < std::ssize(ranges); ++i) {
    if (rd_kafka_consume_start_queue(topic, i, ranges[i].start, queue.get()) != 0) {
      return Outage("cannot read the topic ", name, ": ", rd_kafka_err2str(rd_kafka_last_error()));
    }
    ends.push_back(ranges[i].stop.value_or(kEndUnknown));
  }
  absl::Time deadline = clock.Now() + kLongestQuiet;
  for (size_t left = ranges.size(); left > 0;) {
    if (clock.stop_requested() || clock.Now() >= deadline) {
      return consumer.Unanswered(
          absl::StrCat("with the end of the topic ", name, ", or a transaction is open in it"));
    }
    const MessageHandle message(rd_kafka_consume_queue(queue.get(), kConsumeSliceMs),
                                rd_kafka_message_destroy);
    if (!message) continue;
    const int32_t partition = message->partition;
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      RETURN_IF_ERROR(visit(*message));
      // A busy partition may never be caught up with.
      if (ReachesEnd(consumer, name, partition, message->offset + 1, ends[partition])) --left;
      deadline = clock.Now() + kLongestQuiet;
    } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (ReachesEnd(consumer, name, partition, message->offset, ends[partition])) --left;
    } else if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      return absl::PermissionDeniedError(
          absl::StrCat("the principal needs the Read right on the topic ", name));
    } else {
      return Outage("cannot read the topic ", name, ": ", rd_kafka_message_errstr(message.get()));
    }
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/kafka/client_properties.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/kafka/client.h"

namespace walpost {
namespace {

// A crashed relay's transaction holds up committed readers this long, if no other relay starts.
constexpr absl::Duration kTransactionTimeout = absl::Minutes(1);
constexpr size_t kLargestBatchBytes = 1'000'000;
// BatchGate lets a batch form only while its first record lingers. That adds no latency, since a
// relay that is caught up flushes.
constexpr int kShortestLingerMs = 10;

std::string InMilliseconds(absl::Duration duration) { return absl::StrCat(Milliseconds(duration)); }

// The broker has request.timeout.ms to answer, and its answer needs time to arrive.
absl::Duration SocketTimeout(const KafkaSettings& kafka) {
  return std::min(kafka.request_timeout + absl::Seconds(2), absl::Minutes(5));
}

}  // namespace

Properties CommonProperties(const KafkaSettings& kafka) {
  return {{"allow.auto.create.topics", "false"},
          {"socket.nagle.disable", "true"},
          {"socket.keepalive.enable", "true"},
          {"socket.timeout.ms", InMilliseconds(SocketTimeout(kafka))},
          {"socket.connection.setup.timeout.ms", InMilliseconds(kafka.connection_setup_timeout)},
          {"connections.max.idle.ms", InMilliseconds(kafka.connection_max_idle)},
          {"reconnect.backoff.ms", "20"},
          {"reconnect.backoff.max.ms", "250"},
          {"topic.metadata.refresh.interval.ms", InMilliseconds(kafka.metadata_max_age)},
          {"topic.metadata.refresh.fast.interval.ms", "50"}};
}

Properties LoneProducerProperties(const KafkaSettings& kafka, const Properties& common) {
  Properties properties = kafka.producer;
  properties.insert(
      {{"batch.size", absl::StrCat(std::min<size_t>(kLargestBatchBytes, kafka.max_request_bytes))},
       {"retry.backoff.ms", "50"},
       {"request.timeout.ms", InMilliseconds(kafka.request_timeout)}});
  properties.insert(common.begin(), common.end());
  if (int linger_ms = 0;
      !absl::SimpleAtoi(properties["linger.ms"], &linger_ms) || linger_ms < kShortestLingerMs)
    properties["linger.ms"] = absl::StrCat(kShortestLingerMs);
  properties["enable.idempotence"] = "true";
  properties["acks"] = "all";
  // Larger values are sent from where they lie, so that a request does not hold them a second time.
  // TLS would write each piece by itself, which costs more than the copy.
  if (!absl::EndsWithIgnoreCase(Options(kafka.client).String("security.protocol", ""), "ssl"))
    properties["message.copy.max.bytes"] = "2048";
  // A record that timed out would leave a gap that later ones pass.
  properties["message.timeout.ms"] = "0";
  // The relay keeps its own limits on size and memory, and they are lower.
  properties["message.max.bytes"] = "1000000000";
  properties["queue.buffering.max.messages"] = "10000000";
  properties["queue.buffering.max.kbytes"] = "2147483647";
  return properties;
}

Properties ProducerProperties(const KafkaSettings& kafka, const Properties& common,
                              Transactions transactions) {
  Properties properties = LoneProducerProperties(kafka, common);
  if (transactions == Transactions::kNone) {
    properties["enable.gapless.guarantee"] = "true";
    return properties;
  }
  const absl::Duration timeout = kafka.transaction_timeout.value_or(kTransactionTimeout);
  properties["transactional.id"] = kafka.position_topic;
  properties["transaction.timeout.ms"] = InMilliseconds(timeout);
  // librdkafka lets neither a record nor a request outlast its transaction.
  properties.erase("message.timeout.ms");
  properties["socket.timeout.ms"] = InMilliseconds(std::min(timeout, SocketTimeout(kafka)));
  return properties;
}

Properties ConsumerProperties(Properties common) {
  common.insert({{"isolation.level", "read_committed"},
                 {"enable.partition.eof", "true"},
                 {"enable.auto.commit", "false"},
                 {"enable.auto.offset.store", "false"},
                 {"auto.offset.reset", "earliest"},
                 {"fetch.wait.max.ms", "5"},
                 {"fetch.error.backoff.ms", "10"},
                 {"queued.max.messages.kbytes", "4096"}});
  return common;
}

Properties ScannerProperties(const Properties& common) {
  Properties properties = ConsumerProperties(common);
  // librdkafka rests for a second once its queue is full, so that holds several fetches.
  properties["fetch.max.bytes"] = "2097152";
  properties["queued.max.messages.kbytes"] = "16384";
  properties["queued.min.messages"] = "50000";
  if (rd_kafka_version() >= kFetchQueueBackoffSince) properties["fetch.queue.backoff.ms"] = "10";
  return properties;
}

Properties TopicCreatorProperties(const Properties& common) {
  Properties properties = ConsumerProperties(common);
  properties["allow.auto.create.topics"] = "true";
  return properties;
}

}  // namespace walpost

// Fulfils each order once, however often its event arrives and wherever this process is killed.
#include <cstdio>
#include <optional>
#include <string>

#include "clients.h"

namespace checkout {
namespace {

std::optional<std::string> Header(const rd_kafka_message_t& message, const char* name) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_header_get_last(headers, name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      value == nullptr) {
    return std::nullopt;
  }
  return std::string(static_cast<const char*>(value), size);
}

// The inbox row and the effect commit together or not at all. Returns what was done.
const char* Fulfil(Database& database, const std::string& event, const std::string& order,
                   const std::optional<std::string>& trace) {
  const char* outcome = "fulfilled";
  database.Run("BEGIN");
  database.Run("CALL lock_order($1)", {order.c_str()});
  if (database.Run("INSERT INTO inbox (consumer, event_id) VALUES ('fulfilment', $1) "
                   "ON CONFLICT DO NOTHING",
                   {event.c_str()}) == 0) {
    outcome = "dropped a repeat of";
  } else if (database.Run("INSERT INTO fulfilments SELECT id, $2, $3 FROM orders WHERE id = $1",
                          {order.c_str(), event.c_str(), trace ? trace->c_str() : nullptr}) == 0) {
    database.Run("INSERT INTO parked_events VALUES ($1, $2, 'there is no such order')",
                 {event.c_str(), order.c_str()});
    outcome = "parked";
  }
  database.Run("COMMIT");
  return outcome;
}

[[noreturn]] void Consume(const char* dsn, const char* brokers, const char* topic,
                          const char* group) {
  Database database(dsn);
  const Kafka kafka = OpenKafka(RD_KAFKA_CONSUMER, {{"bootstrap.servers", brokers},
                                                    {"group.id", group},
                                                    {"auto.offset.reset", "earliest"},
                                                    {"enable.auto.commit", "false"}});
  rd_kafka_poll_set_consumer(kafka.get());
  rd_kafka_topic_partition_list_t* topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
  rd_kafka_subscribe(kafka.get(), topics);
  rd_kafka_topic_partition_list_destroy(topics);
  while (true) {
    const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
        rd_kafka_consumer_poll(kafka.get(), 1000), rd_kafka_message_destroy);
    if (!message) continue;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      std::fprintf(stderr, "%s\n", rd_kafka_message_errstr(message.get()));
      continue;
    }
    const std::optional<std::string> event = Header(*message, "id");
    if (!event || message->key == nullptr) throw std::runtime_error("a record has no id or no key");
    const std::string order(static_cast<const char*>(message->key), message->key_len);
    const char* outcome = Fulfil(database, *event, order, Header(*message, "traceparent"));
    std::fprintf(stderr, "%s order %s, event %s\n", outcome, order.c_str(), event->c_str());
    // Last. If this is lost, the event comes again and the inbox drops it.
    rd_kafka_commit_message(kafka.get(), message.get(), /*async=*/1);
  }
}

}  // namespace
}  // namespace checkout

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::fputs("usage: checkout_consumer DSN BROKERS TOPIC GROUP\n", stderr);
    return 2;
  }
  checkout::Consume(argv[1], argv[2], argv[3], argv[4]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

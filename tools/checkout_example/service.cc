// A shop's checkout, in two ways:
//
//   POST /orders        stores the order and its event in one transaction
//   POST /naive-orders  stores the order, and then sends the event to Kafka itself
//
// Both take the form fields id, item and quantity. With the field crash=after-commit, the process
// dies at that point, as it might in any deployment.
#include <httplib.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "clients.h"

namespace checkout {
namespace {

struct Shop {
  std::string dsn;
  std::string aggregate_type;
  Kafka producer;  // Only the naive way needs Kafka at all.
};

void WriteEvent(Database& database, const Shop& shop, const httplib::Request& request) {
  const std::string trace = request.get_header_value("traceparent");
  database.Run(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload, traceparent) "
      "SELECT $1, id, 'OrderPlaced', to_jsonb(orders), nullif($3, '') FROM orders WHERE id = $2",
      {shop.aggregate_type.c_str(), request.get_param_value("id").c_str(), trace.c_str()});
}

void SendEvent(const Shop& shop, const std::string& order) {
  const std::string topic = shop.aggregate_type + ".events";
  const std::string id = "placed-" + order;
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      shop.producer.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_MSGFLAGS,
      RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, order.data(), order.size(), RD_KAFKA_VTYPE_HEADER,
      "id", id.data(), static_cast<ssize_t>(id.size()), RD_KAFKA_VTYPE_END);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_flush(shop.producer.get(), 30'000) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw std::runtime_error("the order is stored, but its event could not be sent");
  }
}

// Returns the HTTP status.
int PlaceOrder(const Shop& shop, const httplib::Request& request, bool with_outbox) {
  const std::string id = request.get_param_value("id");
  const std::string item = request.get_param_value("item");
  const std::string quantity = request.get_param_value("quantity");
  if (id.empty()) return 400;
  Database database(shop.dsn);
  database.Run("BEGIN");
  database.Run("CALL lock_order($1)", {id.c_str()});
  const int added = database.Run("INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                                 {id.c_str(), item.c_str(), quantity.c_str()});
  if (added == 0) return 200;  // A repeat: the order is there, so there is no second event.
  if (with_outbox) WriteEvent(database, shop, request);
  // This fails if too few are left, and the event is rolled back with the order.
  database.Run("UPDATE stock SET quantity = quantity - $2 WHERE item = $1",
               {item.c_str(), quantity.c_str()});
  database.Run("COMMIT");
  if (request.get_param_value("crash") == "after-commit") std::raise(SIGKILL);
  if (!with_outbox) SendEvent(shop, id);
  return 201;
}

httplib::Server::Handler Endpoint(const Shop& shop, bool with_outbox) {
  return [&shop, with_outbox](const httplib::Request& request, httplib::Response& response) {
    try {
      response.status = PlaceOrder(shop, request, with_outbox);
    } catch (const SqlError& error) {
      const bool bad_value = error.state.starts_with("22");
      const bool broken_rule = error.state.starts_with("23");
      response.status = bad_value ? 400 : broken_rule ? 409 : 503;
      std::fprintf(stderr, "%s", error.what());
    }
  };
}

}  // namespace
}  // namespace checkout

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: checkout_service DSN BROKERS AGGREGATE_TYPE\n", stderr);
    return 2;
  }
  const checkout::Shop shop = {
      argv[1], argv[3],
      checkout::OpenKafka(RD_KAFKA_PRODUCER,
                          {{"bootstrap.servers", argv[2]}, {"partitioner", "murmur2_random"}})};
  httplib::Server server;
  server.Post("/orders", checkout::Endpoint(shop, /*with_outbox=*/true));
  server.Post("/naive-orders", checkout::Endpoint(shop, /*with_outbox=*/false));
  std::fprintf(stderr, "listening on 127.0.0.1:%d\n", server.bind_to_any_port("127.0.0.1"));
  return server.listen_after_bind() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

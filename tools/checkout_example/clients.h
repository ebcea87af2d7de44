// The little that the example needs of libpq and librdkafka. Errors are exceptions.
#pragma once

#include <libpq-fe.h>
#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace checkout {

class SqlError : public std::runtime_error {
 public:
  SqlError(const char* message, const char* sql_state)
      : std::runtime_error(message), state(sql_state != nullptr ? sql_state : "") {}

  std::string state;
};

// Closing it rolls back a transaction that is still open.
class Database {
 public:
  explicit Database(const std::string& dsn) : connection_(PQconnectdb(dsn.c_str()), PQfinish) {}

  // Returns the number of rows changed. A null parameter is NULL.
  int Run(const char* sql, std::initializer_list<const char*> parameters = {}) {
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(
        PQexecParams(connection_.get(), sql, static_cast<int>(parameters.size()), nullptr,
                     parameters.begin(), nullptr, nullptr, 0),
        PQclear);
    if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) {
      throw SqlError(PQerrorMessage(connection_.get()),
                     PQresultErrorField(result.get(), PG_DIAG_SQLSTATE));
    }
    return std::atoi(PQcmdTuples(result.get()));
  }

 private:
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

using Kafka = std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>;

inline Kafka OpenKafka(rd_kafka_type_t type,
                       std::initializer_list<std::pair<const char*, const char*>> settings) {
  std::array<char, 256> error{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf, name, value, error.data(), error.size()) != RD_KAFKA_CONF_OK)
      throw std::runtime_error(error.data());
  }
  Kafka kafka(rd_kafka_new(type, conf, error.data(), error.size()), rd_kafka_destroy);
  if (!kafka) throw std::runtime_error(error.data());
  return kafka;
}

}  // namespace checkout

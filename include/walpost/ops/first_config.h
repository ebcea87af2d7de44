// The text of the config that `walpost init` prints. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/postgres/setup_sql.h"

namespace walpost {

// Each is a column's name, and the last three may be empty.
struct OutboxColumns {
  // Nothing unless they are an outbox's, as Debezium names them or with underscores or capitals.
  static std::optional<OutboxColumns> Find(const std::vector<PlainColumn>& columns);

  std::string id;
  std::string route;
  std::string key;
  PlainColumn payload;
  std::string type;
  std::string headers;
  std::string trace;
};

struct FirstConfig {
  std::string name;     // Of the connector, its slot and its publication.
  std::string prefix;   // Of its topics.
  Properties keywords;  // libpq's. No value of a password is read.
  std::string brokers;
  std::vector<TableName> tables;
  bool minds_case = false;  // Another table's name differs from one of those only in that.
  bool failover_slot = false;
  std::optional<OutboxColumns> outbox;
};

inline constexpr char kPasswordVariable[] = "DB_PASSWORD";

// As Java properties, with comments.
std::string WriteFirstConfig(const FirstConfig& config);

// Lower-case letters, digits and underscores, as a slot's name needs. Texts that differ stay so.
std::string PlainName(const std::string& text);

}  // namespace walpost

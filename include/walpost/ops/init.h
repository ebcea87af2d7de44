// `walpost init`: a first config for a database. It changes nothing.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"

namespace walpost {

struct InitArguments {
  std::string dsn;
  std::string brokers;
  std::vector<std::string> tables;  // With none, the database's outbox, or else a new one.
  std::string role;                 // Empty: the DSN's.
  std::string name;                 // Empty: made of the database's and the table's.
};

struct InitOutcome {
  std::string config;  // It holds no password.
  std::string sql;     // Empty if none is needed.
  std::vector<std::string> tables;
  bool is_outbox = false;
  std::vector<std::string> notes;
};

absl::StatusOr<InitOutcome> RunInit(const InitArguments& arguments, const Clock& clock);

}  // namespace walpost

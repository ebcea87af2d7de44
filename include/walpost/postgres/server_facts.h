#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The server's settings and the role's rights, as far as `walpost check` judges them.
struct ServerFacts {
  static absl::StatusOr<ServerFacts> Read(Connection& connection);

  std::string version;
  std::string role;
  std::string wal_level;
  std::string synchronous_standby_names;
  int64_t max_slots = 0;
  int64_t slots = 0;
  bool may_create = false;  // Publications, in this database.
  bool is_administrator = false;
};

}  // namespace walpost

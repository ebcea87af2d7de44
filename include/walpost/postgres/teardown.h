// What `walpost drop` asks of PostgreSQL.
#pragma once

#include <optional>
#include <string>

#include "walpost/postgres/connection.h"

namespace walpost {

struct PublicationUse {
  bool made_by_walpost = false;
  bool owned = false;       // By this role.
  std::string other_slots;  // Those that may read it, with commas between.
};

// Nothing if the connector's publication does not exist.
absl::StatusOr<std::optional<PublicationUse>> ReadPublicationUse(Connection& connection,
                                                                 const DatabaseSettings& database);

// Fails at once if the slot is in use.
absl::Status DropUnusedSlot(Connection& connection, const std::string& name);
absl::Status DropPublication(Connection& connection, const std::string& name);

}  // namespace walpost

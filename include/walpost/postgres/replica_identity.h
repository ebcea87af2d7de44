// replica.identity.autoset.values: sets the replica identity of captured tables.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"
#include "walpost/postgres/connection.h"

namespace walpost {

struct IdentityPlan {
  struct Alteration {
    std::string sql;
    char identity = 'd';
  };

  std::map<uint32_t, Alteration> alterations;  // By table. Empty if all is as the config says.
  Inventory inventory;                         // As it is once they have run.
};

// It never plans an identity that would make the application's writes fail. An error says why the
// config cannot be followed, with the cure.
absl::StatusOr<IdentityPlan> PlanIdentities(Connection& connection, const Settings& settings,
                                            const Inventory& inventory);

// A table that stays in use for a second is an outage.
absl::Status SetIdentities(Connection& connection, const IdentityPlan& plan);

}  // namespace walpost

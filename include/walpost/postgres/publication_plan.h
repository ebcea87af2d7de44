#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/postgres/inventory.h"

namespace walpost {

struct PublicationPlan {
  std::string sql;  // Creates or extends the publication. Empty if it is as it should be.
  std::vector<std::string> warnings;
};

// What to do about the publication. It never plans one that would make an application's writes
// fail. An error says why the connector cannot run, with the SQL that cures it.
absl::StatusOr<PublicationPlan> PlanPublication(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed);

// The statements that let `role` take the snapshot that the config asks for, or empty if it already
// may.
std::string MissingGrants(const Inventory& inventory, const Settings& settings,
                          const std::string& role);

}  // namespace walpost

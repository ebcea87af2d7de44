#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/postgres/catalog_listing.h"

namespace walpost {

struct PublicationPlan {
  // For a role that may not run `sql`.
  std::string Instruction() const;

  std::string sql;  // Creates or extends the publication. Empty if it is as it should be.
  bool of_all_tables = false;  // It creates one FOR ALL TABLES.
  std::vector<std::string> warnings;
};

// What to do about the publication. It never plans one that would make an application's writes
// fail. An error says why the connector cannot run, with the SQL that cures it.
absl::StatusOr<PublicationPlan> PlanPublication(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed);

// All that PlanPublication() would fail for, one after another.
std::vector<absl::Status> FindPublicationFaults(const Settings& settings,
                                                const Inventory& inventory,
                                                bool only_inserts_needed);

// The statements that let `role` take the snapshot that the config asks for, or empty if it already
// may.
std::string MissingGrants(const Inventory& inventory, const Settings& settings,
                          const std::string& role);

// Why `role` cannot take the snapshot that the config asks for, with the cure.
absl::Status CheckSnapshotRights(const Inventory& inventory, const Settings& settings,
                                 const std::string& role);
// The same, with every cause.
std::vector<absl::Status> FindSnapshotFaults(const Inventory& inventory, const Settings& settings,
                                             const std::string& role);
absl::Status RowSecurityFault(const CatalogTable& table, const std::string& role);

// Whether an outbox that is created later would be captured, but would be outside the publication
// until it is added. An event that is inserted and deleted in between is then lost.
bool HasWindowForNewOutboxes(const Settings& settings, const Inventory& inventory,
                             bool only_inserts_needed);

}  // namespace walpost

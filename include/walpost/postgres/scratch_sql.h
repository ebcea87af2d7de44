// What `walpost drill` and `walpost bench` ask of PostgreSQL. One `name` serves as the scratch
// schema, publication and slot, and as the application_name of every session that uses them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walpost/postgres/connection.h"

namespace walpost {

inline constexpr char kScratchTable[] = "events";

// They create the schema, the table and the publication.
std::vector<std::string> ScratchStatements(const std::string& name);
absl::Status CreateScratchTable(Connection& connection, const std::string& name);
// What lets `role` do that.
std::string GrantForScratch(const std::string& database, const std::string& role);

// Those that carry any new table's inserts.
absl::StatusOr<std::vector<std::string>> ListPublicationsOfAllTables(Connection& connection);

struct ScratchObject {
  // In the order of removal: the slot holds WAL, so it must not wait for a lock on the table.
  enum class Kind { kSlot, kPublication, kSchema };

  std::string Describe() const;

  Kind kind = Kind::kSlot;
  std::string name;
};

struct ScratchListing {
  bool standby = false;
  // Only those that can be dropped on this server. A standby drops the slots that it has synced
  // once the primary's are gone.
  std::vector<ScratchObject> objects;
  std::vector<std::string> sessions;  // Their application_name.
};

// All in this database whose name starts with `prefix`.
absl::StatusOr<ScratchListing> ListScratch(Connection& connection, const std::string& prefix);
// Nothing cascades, so a schema into which somebody has put anything else stays.
absl::Status DropScratch(Connection& connection, const ScratchObject& object);

struct ScratchRow {
  int64_t number = 0;
  std::string key;
  std::string payload;
};

// Leaves the transaction open.
absl::Status BeginScratchInsert(Connection& connection, const std::string& name,
                                const std::vector<ScratchRow>& rows);
enum class ScratchEnding { kCommit, kCommitWithoutFlush, kRollBack };
absl::Status EndScratchInsert(Connection& connection, ScratchEnding ending);

// Whether the table has each of the numbers below `count`.
absl::StatusOr<std::vector<bool>> ReadScratchNumbers(Connection& connection,
                                                     const std::string& name, int64_t count);

struct SlotSample {
  int64_t time_us = 0;  // By the server's clock.
  Lsn wal_end;
  Lsn confirmed;  // Zero without the slot.
};
absl::StatusOr<SlotSample> SampleScratchSlot(Connection& connection, const std::string& name);

// Whether one of the sessions is waiting for its socket to take more.
absl::StatusOr<bool> IsScratchSenderBlocked(Connection& connection, const std::string& name);

}  // namespace walpost

// What a server says about its replication slots, whoever owns them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/lsn.h"
#include "walpost/postgres/connection.h"

namespace walpost {

enum class SlotState { kActive, kInactive, kInvalid };

// "active", "inactive" or "invalid".
const char* NameOf(SlotState state);

struct SlotFigures {
  bool is_logical() const { return !plugin.empty(); }

  std::string name;
  std::string plugin;    // Empty for a physical slot.
  std::string database;  // Empty for a physical slot.
  SlotState state = SlotState::kInactive;
  std::string invalidation;  // PostgreSQL's word for why, such as "wal_removed".
  int holder_pid = 0;
  std::string holder;  // The application name of the client that uses it.
  Lsn position;        // What its client has confirmed. Zero if nothing yet.

  int64_t lag_bytes = 0;       // From `position` to the end of WAL.
  int64_t retained_bytes = 0;  // WAL that the server keeps for it.
  // WAL that may still be written before the server gives the slot up. Nothing without a limit.
  std::optional<int64_t> headroom_bytes;
  int64_t xid_age = 0;  // Of the oldest transaction whose dead rows vacuum must keep for it.
  std::optional<absl::Duration> inactive_for;  // Known from PostgreSQL 17 on.
  std::optional<absl::Duration> behind_for;    // See DateInactiveSlots().

  bool failover = false;
  bool synced = false;  // A standby's copy of a slot on the primary.
  // As far as this server alone can tell. On a primary: a failover slot that cannot outrun the
  // standbys. On a standby: a permanent, valid copy.
  bool failover_ready = false;
};

struct ServerSlots {
  const SlotFigures* Find(absl::string_view name) const;
  // Such as "PostgreSQL 17.2 at db:5432, a standby".
  std::string Describe() const;

  std::string address;
  std::string version;
  bool standby = false;
  Lsn wal_end;
  int max_slots = 0;
  absl::Duration idle_timeout;     // idle_replication_slot_timeout. Zero: none.
  std::vector<SlotFigures> slots;  // By name.
};

// One quick query that any role may run. Reads the slot `name`, or all if that is empty.
absl::StatusOr<ServerSlots> ReadSlots(Connection& connection, const std::string& name = "");

// Sets `behind_for` of the inactive slots: the least age of their oldest unconfirmed WAL, going by
// the files' times. Unlike `inactive_for` it is there in every version, and survives a restart. It
// lists the WAL folder, and returns false if the role lacks pg_monitor for that.
absl::StatusOr<bool> DateInactiveSlots(Connection& connection, ServerSlots& server);

}  // namespace walpost

#include "walpost/postgres/slot_figures.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// A row even with no slot. Which columns `s` has depends on the server's version.
constexpr char kSlotFiguresQuery[] = R"sql(
  SELECT s.*, a.application_name, greatest(age(s.xmin), age(s.catalog_xmin)) AS xid_age,
    (extract(epoch FROM clock_timestamp() - (to_jsonb(s) ->> 'inactive_since')::timestamptz)
     * 1000)::bigint AS inactive_ms,
    server.*
  FROM (SELECT pg_is_in_recovery() AS standby,
          split_part(current_setting('server_version'), ' ', 1) AS version,
          CASE WHEN pg_is_in_recovery()
               THEN greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
               ELSE pg_current_wal_lsn() END AS wal_end,
          current_setting('max_replication_slots') AS max_slots,
          extract(epoch FROM current_setting('idle_replication_slot_timeout', true)::interval)::bigint
            AS idle_timeout_s,
          (SELECT bool_and(btrim(name, ' "') IN (SELECT slot_name FROM pg_replication_slots WHERE active))
           FROM unnest(string_to_array(current_setting('synchronized_standby_slots', true), ',')) AS name)
            AS standbys_hold_stream) AS server
  LEFT JOIN pg_replication_slots s ON $1::text IN ('', s.slot_name::text)
  LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
  ORDER BY s.slot_name)sql";

// A file's name is its timeline, then the high half of an LSN, then the segment within that.
constexpr char kWalFileAgesQuery[] = R"sql(
  SELECT slot_name, (extract(epoch FROM clock_timestamp() - max(modification)) * 1000)::bigint AS age_ms
  FROM pg_replication_slots,
    LATERAL (SELECT coalesce(confirmed_flush_lsn, restart_lsn) - '0/0' AS lsn) AS at,
    pg_size_bytes(current_setting('wal_segment_size')) AS segment, pg_ls_waldir() AS file
  WHERE substr(file.name, 9) = upper(lpad(to_hex(div(lsn, 4294967296)::bigint), 8, '0') ||
                                     lpad(to_hex(div(mod(lsn, 4294967296), segment)::bigint), 8, '0'))
  GROUP BY slot_name)sql";

int64_t BytesBehind(Lsn lsn, Lsn wal_end) {
  return lsn && lsn < wal_end ? static_cast<int64_t>(wal_end.value - lsn.value) : 0;
}

// PostgreSQL 17 names the reason. 16 calls every invalid slot conflicting, but forgets the
// restart_lsn only of one whose WAL was removed.
std::string InvalidationOf(const Rows& rows, int row) {
  if (rows.Has("invalidation_reason") && !rows.IsNull(row, "invalidation_reason"))
    return rows.Text(row, "invalidation_reason");
  if (rows.Has("conflicting") && rows.Boolean(row, "conflicting") &&
      !rows.IsNull(row, "restart_lsn"))
    return "conflicting";
  return rows.Text(row, "wal_status") == "lost" ? "wal_removed" : "";
}

SlotFigures FiguresOf(const Rows& rows, int row, const ServerSlots& server) {
  SlotFigures slot = {
      .name = rows.Text(row, "slot_name"),
      .plugin = rows.Text(row, "plugin"),
      .database = rows.Text(row, "database"),
      .invalidation = InvalidationOf(rows, row),
      .holder_pid = static_cast<int>(rows.Integer(row, "active_pid")),
      .holder = rows.Text(row, "application_name"),
      .failover = rows.Has("failover") && rows.Boolean(row, "failover"),
      .synced = server.standby && rows.Has("synced") && rows.Boolean(row, "synced")};
  slot.position = rows.Position(row, slot.is_logical() ? "confirmed_flush_lsn" : "restart_lsn");
  slot.lag_bytes = BytesBehind(slot.position, server.wal_end);
  if (!slot.invalidation.empty()) {
    slot.state = SlotState::kInvalid;
    return slot;
  }
  slot.state = slot.holder_pid != 0 ? SlotState::kActive : SlotState::kInactive;
  slot.retained_bytes = BytesBehind(rows.Position(row, "restart_lsn"), server.wal_end);
  // The server gives a figure even for a slot that holds no WAL yet, counted from LSN zero.
  if (!rows.IsNull(row, "safe_wal_size") && !rows.IsNull(row, "restart_lsn"))
    slot.headroom_bytes = std::max<int64_t>(0, rows.Integer(row, "safe_wal_size"));
  slot.xid_age = rows.Integer(row, "xid_age");
  if (!rows.IsNull(row, "inactive_ms"))
    slot.inactive_for = absl::Milliseconds(std::max<int64_t>(0, rows.Integer(row, "inactive_ms")));
  slot.failover_ready = server.standby ? slot.synced && !rows.Boolean(row, "temporary")
                                       : slot.failover && rows.Boolean(row, "standbys_hold_stream");
  return slot;
}

}  // namespace

const char* NameOf(SlotState state) {
  constexpr const char* kNames[] = {"active", "inactive", "invalid"};
  return kNames[static_cast<int>(state)];
}

std::string ServerSlots::Describe() const {
  return absl::StrCat("PostgreSQL ", version, " at ", address, standby ? ", a standby" : "");
}

const SlotFigures* ServerSlots::Find(absl::string_view name) const {
  const auto found = std::find_if(slots.begin(), slots.end(),
                                  [&](const SlotFigures& slot) { return slot.name == name; });
  return found == slots.end() ? nullptr : &*found;
}

absl::StatusOr<ServerSlots> ReadSlots(Connection& connection, const std::string& name) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kSlotFiguresQuery, {name}));
  ServerSlots server = {.address = connection.address(),
                        .version = rows.Text(0, "version"),
                        .standby = rows.Boolean(0, "standby"),
                        .wal_end = rows.Position(0, "wal_end"),
                        .max_slots = static_cast<int>(rows.Integer(0, "max_slots")),
                        .idle_timeout = absl::Seconds(rows.Integer(0, "idle_timeout_s"))};
  for (int row = 0; row < rows.size() && !rows.IsNull(row, "slot_name"); ++row)
    server.slots.push_back(FiguresOf(rows, row, server));
  return server;
}

absl::StatusOr<bool> DateInactiveSlots(Connection& connection, ServerSlots& server) {
  const auto is_behind = [](const SlotFigures& slot) {
    return slot.state == SlotState::kInactive && slot.lag_bytes > 0;
  };
  if (std::none_of(server.slots.begin(), server.slots.end(), is_behind)) return true;
  // Asked first, because a refusal would be written to the server's log.
  ASSIGN_OR_RETURN(
      const Rows rights,
      connection.Query("SELECT has_function_privilege('pg_ls_waldir()', 'EXECUTE') AS allowed"));
  if (!rights.Boolean(0, "allowed")) return false;
  ASSIGN_OR_RETURN(const Rows ages, connection.Query(kWalFileAgesQuery));
  std::map<std::string, absl::Duration> by_slot;
  for (int row = 0; row < ages.size(); ++row)
    by_slot[ages.Text(row, "slot_name")] = absl::Milliseconds(ages.Integer(row, "age_ms"));
  for (SlotFigures& slot : server.slots) {
    if (is_behind(slot) && by_slot.contains(slot.name)) slot.behind_for = by_slot[slot.name];
  }
  return true;
}

}  // namespace walpost

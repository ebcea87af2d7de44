#include "walpost/postgres/postgres_slot.h"

#include <functional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/log.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

// A WAL sender that is terminated first tells its client why. If the client is frozen and the
// socket full, that write blocks for good, and wal_sender_timeout is no longer checked. A second
// signal ends it. Ordinary writes wait in WalSenderWriteData instead.
constexpr char kEndStuckHolder[] = R"sql(
  SELECT pid, CASE WHEN pid = $2 THEN pg_terminate_backend(pid) END AS ended
  FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
  WHERE slot_name = $1 AND wait_event = 'ClientWrite' AND usename = session_user
    AND application_name = (SELECT reset_val FROM pg_settings WHERE name = 'application_name'))sql";

absl::Status CheckSlotIsReadable(const Rows& slot, const std::string& slot_name) {
  const std::string name = absl::StrCat("the replication slot \"", slot_name, "\"");
  const std::string plugin = slot.Text(0, "plugin");
  if (!slot.Boolean(0, "is_here")) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, plugin.empty() ? " is a physical slot" : " belongs to the database ",
                     slot.Text(0, "database"), "; set another slot.name"));
  }
  if (plugin == "pgoutput" && !slot.Boolean(0, "two_phase")) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      name,
      plugin == "pgoutput"
          ? " is a two-phase slot, which sends transactions before they commit"
          : absl::StrCat(" uses the plugin ", plugin, ", and walpost reads pgoutput"),
      ". To move without a gap: start walpost with a new slot.name and snapshot.mode=no_data while "
      "Debezium still runs; once it streams, let Debezium catch up and stop it; then drop the old "
      "slot. Events committed while both run arrive twice"));
}

}  // namespace

absl::StatusOr<std::optional<Slot>> PostgresSlot::Find() {
  ASSIGN_OR_RETURN(const Rows rows,
                   primary_.Query("SELECT *, database = current_database() AS is_here "
                                  "FROM pg_replication_slots WHERE slot_name = $1",
                                  {settings_.database.slot_name}));
  if (rows.empty()) return std::nullopt;
  RETURN_IF_ERROR(CheckSlotIsReadable(rows, settings_.database.slot_name));
  Slot slot = {
      .plugin = rows.Text(0, "plugin"),
      .database = rows.Text(0, "database"),
      .confirmed = rows.Position(0, "confirmed_flush_lsn"),
      .holder_pid = static_cast<int>(rows.Integer(0, "active_pid")),
      .invalidation = rows.Has("invalidation_reason") ? rows.Text(0, "invalidation_reason") : "",
      .failover = rows.Has("failover") && rows.Boolean(0, "failover")};
  if (rows.Text(0, "wal_status") == "lost" &&
      (slot.invalidation.empty() || slot.invalidation == "wal_removed")) {
    slot.invalidation = "its WAL was removed; see max_slot_wal_keep_size";
  }
  return slot;
}

absl::StatusOr<NewSlot> PostgresSlot::Create() {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  ASSIGN_OR_RETURN(Connection * replication, primary_.Replication());
  // A slot that is left behind by a snapshot that cannot run would pin WAL.
  ASSIGN_OR_RETURN(const Inventory inventory, ReadInventory(*sql, settings_));
  RETURN_IF_ERROR(Annotate(CheckSnapshotRights(inventory, settings_, PQuser(sql->get())),
                           "cannot take the snapshot"));
  const bool failover =
      settings_.database.slot_failover && replication->server_version() >= kFailoverSlotsSince;
  ASSIGN_OR_RETURN(
      const Rows rows,
      primary_.ExecuteReportingBlockers(
          *replication,
          absl::StrCat("CREATE_REPLICATION_SLOT ", QuoteIdentifier(settings_.database.slot_name),
                       " LOGICAL pgoutput ",
                       failover ? "(SNAPSHOT 'export', FAILOVER true)" : "EXPORT_SNAPSHOT")));
  return NewSlot{rows.Position(0, "consistent_point"), rows.Text(0, "snapshot_name")};
}

absl::Status PostgresSlot::Drop() {
  ASSIGN_OR_RETURN(Connection * replication, primary_.Replication());
  return replication
      ->Query(absl::StrCat("DROP_REPLICATION_SLOT ", QuoteIdentifier(settings_.database.slot_name),
                           " WAIT"))
      .status();
}

// A waiting relay says so in its application_name, which every role can read and which goes with
// its connection. That has room for 63 bytes, so the slot's name is hashed.
std::string PostgresSlot::WaitingPrefix() const {
  const auto hash = static_cast<uint32_t>(StableHash(settings_.database.slot_name));
  return absl::StrCat("walpost standby ", absl::Hex(hash), " ");
}

absl::Status PostgresSlot::SetWaiting(const std::optional<ConfigStamp>& config) {
  if (!config) return primary_.Query("RESET application_name").status();
  return primary_
      .Query("SELECT set_config('application_name', $1, false)",
             {absl::StrCat(WaitingPrefix(), config->digest, " ", config->written_us)})
      .status();
}

absl::StatusOr<std::vector<ConfigStamp>> PostgresSlot::FindWaiting() {
  ASSIGN_OR_RETURN(
      const Rows rows,
      primary_.Query("SELECT substr(application_name, length($1) + 1) AS config "
                     "FROM pg_stat_activity WHERE starts_with(application_name, $1) AND "
                     "usename = session_user AND pid <> pg_backend_pid()",
                     {WaitingPrefix()}));
  std::vector<ConfigStamp> configs;
  for (int i = 0; i < rows.size(); ++i) {
    const std::pair<std::string, std::string> words = absl::StrSplit(rows.Text(i, "config"), ' ');
    ConfigStamp config;
    if (absl::SimpleAtoi(words.first, &config.digest) &&
        absl::SimpleAtoi(words.second, &config.written_us)) {
      configs.push_back(config);
    }
  }
  return configs;
}

void PostgresSlot::EndHolderIfStuck() {
  const absl::StatusOr<Rows> rows =
      primary_.Query(kEndStuckHolder, {settings_.database.slot_name, absl::StrCat(stuck_pid_)});
  stuck_pid_ = rows.ok() && !rows->empty() ? rows->Integer(0, "pid") : 0;
  if (stuck_pid_ != 0 && rows->Boolean(0, "ended"))
    LogWarning("ended the server process ", stuck_pid_, ", which kept the slot for a frozen relay");
}

}  // namespace walpost

#include "walpost/postgres/temporary_slot.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/postgres/lost_client.h"

namespace walpost {
namespace {

constexpr char kBothSlotsQuery[] = R"sql(
  SELECT wal_end, live.slot_name IS NOT NULL AS has_slot, live.confirmed_flush_lsn, live.active_pid,
         (wal_end - own.restart_lsn)::bigint AS held_bytes
  FROM pg_current_wal_flush_lsn() AS wal_end
  LEFT JOIN pg_replication_slots live ON live.slot_name = $1 AND live.database = current_database()
  LEFT JOIN pg_replication_slots own ON own.slot_name = $2)sql";

}  // namespace

absl::StatusOr<Lsn> TemporarySlot::Open() {
  ASSIGN_OR_RETURN(const Rows standby, primary_.Query(kMayAwaitUsSql));
  may_be_synchronous_ = standby.Boolean(0, "may_await_us");
  if (may_be_synchronous_) {
    LogWarning("synchronous_standby_names would count this connection as a standby, so it ",
               "acknowledges nothing, and its slot holds all WAL until it ends");
  }
  ASSIGN_OR_RETURN(Connection connection, primary_.TakeReplication());
  RETURN_IF_ERROR(connection.Query(kNoticeLostClient).status());
  name_ = absl::StrCat("walpost_shadow_", PQbackendPID(connection.get()));
  bool has_waited = false;
  // While it waits for other transactions, the server notices that its client is gone only in an
  // SQL statement, and not in CREATE_REPLICATION_SLOT.
  const absl::StatusOr<Rows> created = connection.Execute(
      absl::StrCat("SELECT lsn FROM pg_create_logical_replication_slot(", QuoteLiteral(name_),
                   ", 'pgoutput', temporary => true)"),
      [&] {
        if (!std::exchange(has_waited, true))
          LogInfo("waiting for the open transactions to end; see pg_stat_activity");
        return Look().status();
      });
  if (SqlStateOf(created.status()) == "53400") {
    return absl::ResourceExhaustedError(
        "the server has no free replication slot; drop an unused one (pg_replication_slots lists "
        "them), or raise max_replication_slots and restart PostgreSQL");
  }
  RETURN_IF_ERROR(created.status());
  DatabaseSettings own = settings_;
  own.slot_name = name_;
  ASSIGN_OR_RETURN(stream_, ReplicationStream::Start(std::move(connection), own, clock_));
  return created->Position(0, "lsn");
}

absl::StatusOr<TemporarySlot::Figures> TemporarySlot::Look() {
  // A stream that has once acknowledged counts as a standby for as long as it lasts.
  if (stream_ && !may_be_synchronous_) {
    ASSIGN_OR_RETURN(const Rows standby, primary_.Query(kMayAwaitUsSql));
    if (standby.Boolean(0, "may_await_us")) {
      return absl::FailedPreconditionError(
          "synchronous_standby_names has changed, and commits could now wait for this stream in "
          "place of a standby; start again");
    }
  }
  ASSIGN_OR_RETURN(const Rows rows, primary_.Query(kBothSlotsQuery, {settings_.slot_name, name_}));
  if (rows.Integer(0, "held_bytes") > max_wal_bytes_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the temporary slot would hold more than ", FormatSize(static_cast<double>(max_wal_bytes_)),
        " of WAL, because the live connector is behind, a transaction is long, or the database "
        "writes that much in half a minute; to allow more, pass --max-wal"));
  }
  return Figures{rows.Position(0, "wal_end"), rows.Boolean(0, "has_slot"),
                 rows.Position(0, "confirmed_flush_lsn"),
                 static_cast<int>(rows.Integer(0, "active_pid"))};
}

// A standby that reports a flush position can confirm commits, though this one keeps none of them.
void TemporarySlot::Release(Lsn lsn) {
  if (stream_ && !may_be_synchronous_) stream_->Acknowledge(lsn);
}

}  // namespace walpost

#include "walpost/postgres/postgres_stream.h"

#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/postgres/postgres_slot.h"

namespace walpost {

absl::Status PostgresStream::Start() {
  Finish();
  ASSIGN_OR_RETURN(Connection connection, primary_.TakeReplication());
  if (settings_.slot_failover && connection.server_version() >= kFailoverSlotsSince) {
    ASSIGN_OR_RETURN(
        const Rows without,
        primary_.Query("SELECT FROM pg_replication_slots WHERE slot_name = $1 AND NOT failover",
                       {settings_.slot_name}));
    const std::string alter = absl::StrCat(
        "ALTER_REPLICATION_SLOT ", QuoteIdentifier(settings_.slot_name), " (FAILOVER true)");
    if (!without.empty()) RETURN_IF_ERROR(connection.Query(alter).status());
  }
  ASSIGN_OR_RETURN(open_, ReplicationStream::Start(std::move(connection), settings_, clock_));
  return absl::OkStatus();
}

void PostgresStream::Finish() {
  if (open_) open_->Finish().IgnoreError();
  open_.reset();
}

absl::Status PostgresStream::Check() {
  // A server that shuts down ends the SQL connection first, and waits for the stream only
  // afterwards.
  ASSIGN_OR_RETURN(
      const Rows rows,
      primary_.Query("SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1",
                     {settings_.slot_name}));
  if (open_ && !rows.empty() && rows.Integer(0, "active_pid") == open_->server_pid())
    return absl::OkStatus();
  // The server's reason comes after the frames that are unread. It matters if the slot cannot be
  // read on, since every new stream would then end in the same way.
  const absl::Status cause = open_ ? open_->Finish() : absl::OkStatus();
  open_.reset();
  return cause.ok() ? Outage("PostgreSQL has ended the stream") : cause;
}

absl::StatusOr<std::optional<absl::string_view>> PostgresStream::NextFrame() {
  if (!open_) return Outage("not connected to PostgreSQL");
  ASSIGN_OR_RETURN(const bool arrived, open_->Take(frame_));
  return arrived ? std::optional(frame_.view()) : std::nullopt;
}

absl::StatusOr<bool> PostgresStream::Receive(absl::Duration timeout, bool coalesce) {
  if (!open_) return Outage("not connected to PostgreSQL");
  return open_->Receive(timeout, coalesce);
}

bool PostgresStream::ReportsDecoding() { return open_ && open_->consistent_point().is_reported(); }

std::optional<Lsn> PostgresStream::DecodableFrom() {
  return open_ ? open_->consistent_point().get() : std::nullopt;
}

void PostgresStream::Acknowledge(Lsn lsn) {
  if (open_) open_->Acknowledge(lsn);
}

void PostgresStream::Reply(Lsn received) {
  if (open_) open_->Reply(received);
}

}  // namespace walpost

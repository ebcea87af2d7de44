#include "walpost/postgres/primary.h"

#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {

absl::Status Primary::Connect() {
  Disconnect();
  ASSIGN_OR_RETURN(sql_, Connection::OpenPrimary(settings_, clock_));
  return absl::OkStatus();
}

void Primary::Disconnect() {
  replication_.reset();
  sql_.reset();
}

absl::StatusOr<Connection*> Primary::Sql() {
  if (!sql_) return Outage("not connected to PostgreSQL");
  return &*sql_;
}

absl::StatusOr<Connection*> Primary::Replication() {
  ASSIGN_OR_RETURN(const Connection* sql, Sql());
  if (replication_) return &*replication_;
  ASSIGN_OR_RETURN(Connection opened, sql->OpenAnother(Connection::Kind::kReplication));
  return &replication_.emplace(std::move(opened));
}

absl::StatusOr<Connection> Primary::TakeReplication() {
  ASSIGN_OR_RETURN(Connection * replication, Replication());
  Connection taken = std::move(*replication);
  replication_.reset();
  return taken;
}

absl::StatusOr<Rows> Primary::Query(const std::string& sql,
                                    const std::vector<std::string>& parameters) {
  ASSIGN_OR_RETURN(Connection * connection, Sql());
  return connection->Query(sql, parameters);
}

absl::StatusOr<Rows> Primary::ExecuteReportingBlockers(Connection& connection,
                                                       const std::string& sql) {
  std::string reported;
  const std::string pid = absl::StrCat(PQbackendPID(connection.get()));
  return connection.Execute(sql, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Rows rows,
                     Query("SELECT array_to_string(pg_blocking_pids($1), ', ') AS pids", {pid}));
    const std::string pids = rows.Text(0, "pids");
    if (!pids.empty() && pids != std::exchange(reported, pids)) {
      LogInfo("waiting for the open transaction of pid ", pids,
              " to end; see pg_stat_activity (0 is a prepared transaction)");
    }
    return absl::OkStatus();
  });
}

}  // namespace walpost

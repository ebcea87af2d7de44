#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/postgres/connection.h"

namespace walpost {

// The role may not be allowed to see sync_state, so whether walpost can be a synchronous standby is
// judged by the setting.
inline constexpr char kMayAwaitUsSql[] = R"sql(
  SELECT strpos(names, '*') > 0 OR strpos(names, lower(current_setting('application_name'))) > 0
         AS may_await_us
  FROM lower(current_setting('synchronous_standby_names')) AS names)sql";

// A connector's connections to the primary: one for SQL, and one for replication commands that is
// opened when it is needed. One thread.
class Primary {
 public:
  Primary(const DatabaseSettings& settings, const Clock& clock)
      : settings_(settings), clock_(clock) {}

  absl::Status Connect();
  void Disconnect();

  // These fail with an outage while it is not connected.
  absl::StatusOr<Connection*> Sql();
  absl::StatusOr<Connection*> Replication();
  // For a stream, after which the connection takes no more commands.
  absl::StatusOr<Connection> TakeReplication();
  absl::StatusOr<Rows> Query(const std::string& sql,
                             const std::vector<std::string>& parameters = {});

  // Runs a statement on `connection` that may wait for other sessions, and logs which.
  absl::StatusOr<Rows> ExecuteReportingBlockers(Connection& connection, const std::string& sql);

 private:
  const DatabaseSettings& settings_;
  const Clock& clock_;
  std::optional<Connection> sql_;
  std::optional<Connection> replication_;
};

}  // namespace walpost

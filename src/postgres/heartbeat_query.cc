#include "walpost/postgres/heartbeat_query.h"

#include <optional>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/connection.h"

namespace walpost {

HeartbeatQuery::HeartbeatQuery(const Settings& settings, const Clock& clock)
    : settings_(settings), clock_(clock) {
  if (!settings.heartbeat_query.empty() && settings.heartbeat_interval > absl::ZeroDuration()) {
    thread_ = std::thread(&HeartbeatQuery::Run, this);
  }
}

HeartbeatQuery::~HeartbeatQuery() {
  clock_.RequestStop();
  if (thread_.joinable()) thread_.join();
}

void HeartbeatQuery::Run() {
  std::optional<Connection> connection;
  const auto beat = [&]() -> absl::Status {
    if (!connection) {
      ASSIGN_OR_RETURN(connection, Connection::OpenPrimary(settings_.database, clock_));
      RETURN_IF_ERROR(connection->Query("RESET row_security").status());
    }
    return connection->Query(settings_.heartbeat_query, {}, absl::Minutes(1)).status();
  };
  absl::Status reported;
  while (!clock_.WaitForStop(settings_.heartbeat_interval)) {
    const absl::Status status = beat();
    if (!status.ok()) connection.reset();
    if (!status.ok() && status != reported && !clock_.stop_requested())
      LogWarning("heartbeat.action.query failed: ", status.message());
    reported = status;
  }
}

}  // namespace walpost

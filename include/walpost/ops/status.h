// `walpost status`: what the servers say of a connector, without asking any relay.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/model/connector_state.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/polling_reports.h"
#include "walpost/postgres/slot_figures.h"

namespace walpost {

struct StatusReport {
  struct Condition {
    ConnectorState state = ConnectorState::kUnknown;
    std::string detail;
    bool well = false;
  };

  // The config that the relay last ran with.
  struct Config {
    int64_t written_us = 0;
    bool is_given_one = false;  // It captures and routes as the one given to this command does.
  };

  std::string connector;
  int64_t now_us = 0;
  Condition condition;
  std::optional<std::string> held_event;

  // Set for a connector that polls. It has none of the rest.
  std::optional<std::vector<PolledTableState>> polled_tables;

  std::string database;
  std::string slot_name;
  ServerSlots server;  // With that slot, if it exists. PostgreSQL alone tells this.
  absl::Time server_read_at;
  std::optional<Position> position;  // Unset unless there is one to go on from.
  std::optional<Config> config;
  std::optional<std::vector<std::string>> failover_risks;  // If the config counts on failover.
};

// May be called again and again. It connects anew after a failure.
absl::StatusOr<StatusReport> ReadStatus(Connector& connector);

}  // namespace walpost

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walpost/http/exposition.h"
#include "walpost/monitor/health.h"
#include "walpost/postgres/slot_figures.h"

namespace walpost {

// Zero if `since_us` is.
inline double SecondsBetween(int64_t since_us, int64_t until_us) {
  return since_us == 0 || until_us < since_us ? 0 : static_cast<double>(until_us - since_us) / 1e6;
}

// All that is known of one connector at one moment.
struct ConnectorReading {
  double AgeSeconds(int64_t since_us) const { return SecondsBetween(since_us, now_us); }

  std::string name;
  std::string topic_prefix;
  int64_t now_us = 0;
  Health health;
  ConnectorStatus::View view;
  const EventMetrics& events;
  EventMetrics::Pending pending;
  // Nothing if the connector has no slot, or its first reading is yet to be asked for.
  std::optional<absl::StatusOr<ServerSlots>> slot;
  bool polls = false;  // `view` then has its backlog, unless the last count is out of date.
  int64_t counting_since_us = 0;
};

void AddConnectorMetrics(const ConnectorReading& connector, Exposition& out);

// The names that the JMX exporter gives to Debezium's metrics, in its usual setup.
void AddDebeziumMetrics(const ConnectorReading& connector, Exposition& out);

}  // namespace walpost

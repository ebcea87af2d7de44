#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace walpost {

// What Debezium's notification channels report of a snapshot.
struct Notification {
  std::string id;
  std::string type;            // Such as "STARTED".
  std::string aggregate_type;  // "Initial Snapshot" or "Incremental Snapshot".
  std::map<std::string, std::string> data;
  int64_t timestamp_ms = 0;
};

}  // namespace walpost

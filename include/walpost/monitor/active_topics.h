#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "walpost/engine/event_metrics.h"

namespace walpost {

// The topics that a connector has published to since the last reset. Any thread may call.
class ActiveTopics {
 public:
  explicit ActiveTopics(const EventMetrics& events) : events_(events) {}

  std::vector<std::string> List() const;
  void Reset();

 private:
  std::map<std::string, int64_t> CountByTopic() const;

  const EventMetrics& events_;
  mutable std::mutex mutex_;
  std::map<std::string, int64_t> counts_at_reset_;
};

}  // namespace walpost

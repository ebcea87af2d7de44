#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ops/outbox.h"

namespace walpost {

struct ReplayReport {
  struct Sample {
    std::string id;
    std::string topic;
    std::string fault;  // Why it cannot be sent.
  };

  int64_t chosen = 0;  // Events that yield a record, and bad ones.
  int64_t bad = 0;
  int64_t in_flight = 0;  // Left out, because the relay has yet to send them.
  int64_t sent = 0;
  std::map<std::string, int64_t> topics;
  std::vector<Sample> samples;
  std::vector<std::string> unknown_ids;
};

// Without `send`, only reports.
absl::StatusOr<ReplayReport> Replay(Outbox& outbox, const EventChoice& choice,
                                    ReplayOptions options, bool send);

}  // namespace walpost

// Where slots are heading, from one reading to the next.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "walpost/postgres/slot_figures.h"

namespace walpost {

struct SlotForecast {
  SlotFigures slot;
  std::optional<double> lag_bytes_per_second;  // Negative while it catches up.
  // Until the server gives the slot up, at the present rate. Nothing if it is not heading there.
  std::optional<absl::Duration> time_left;
  // The same for idle_replication_slot_timeout alone.
  std::optional<absl::Duration> idle_time_left;
  // An inactive slot has been without a client, or without progress, for at least this long.
  std::optional<absl::Duration> idle_for;
};

class SlotHistory {
 public:
  // Debezium confirms once a minute, so a shorter view would swing.
  static constexpr absl::Duration kWindow = absl::Minutes(2);

  // Takes the next reading, and returns its slots with their trends over the window.
  std::vector<SlotForecast> Add(absl::Time now, const ServerSlots& server);

 private:
  struct Reading {
    absl::Time time;
    int64_t lag_bytes;
    std::optional<int64_t> headroom_bytes;
  };
  struct Track {
    std::deque<Reading> samples;
    Lsn position;
    absl::Time idle_since;
  };

  std::string address_;
  std::map<std::string, Track> tracks_;
};

}  // namespace walpost

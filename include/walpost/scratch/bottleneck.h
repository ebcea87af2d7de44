// What a timed backlog says about the servers. No I/O.
#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace walpost {

// Shares are of the backlog's time, from 0 to 1.
struct DrainFigures {
  double events_per_second = 0;
  double busiest_thread = 0;  // The relay's. It ran, or waited for a core.
  double window_full = 0;     // The relay had as much unconfirmed as it allows itself.
  double sender_blocked = 0;  // The WAL sender waited for its socket.
  absl::Duration broker_round_trip;
  double events_in_flight = 0;  // The most that one round trip can confirm.
  double read_back_per_second = 0;
};

struct Bottleneck {
  enum class Kind { kDatabase, kRelay, kNetwork, kBroker };

  Kind kind = Kind::kDatabase;
  std::string reason;
};

const char* NameOf(Bottleneck::Kind kind);
Bottleneck FindBottleneck(const DrainFigures& figures);

// How long the backlog of `outage` takes while `rate` goes on. Nothing if it would never end.
std::optional<absl::Duration> TimeToDrain(absl::Duration outage, double rate, double drain_rate);

}  // namespace walpost

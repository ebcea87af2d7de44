#include "walpost/scratch/bottleneck.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace walpost {
namespace {

constexpr double kBusyShare = 0.8;
constexpr double kMostOfTheTime = 0.5;
// A record is confirmed one round trip after it is sent at best, and batches wait their turn.
constexpr double kRoundTripsShare = 0.4;
// A broker serves new records from memory, far faster than it takes them. Where reading them is
// hardly faster than writing them was, the link between is the limit of both.
constexpr double kReadBackRatio = 1.25;

bool RoundTripsExplain(const DrainFigures& figures) {
  return absl::ToDoubleSeconds(figures.broker_round_trip) * figures.events_per_second >=
         kRoundTripsShare * std::max(figures.events_in_flight, 1.0);
}

Bottleneck BehindTheWindow(const DrainFigures& figures) {
  const std::string waited =
      absl::StrFormat("the relay waited for Kafka %.0f%% of the time", 100 * figures.window_full);
  const double round_trip_ms = absl::ToDoubleMilliseconds(figures.broker_round_trip);
  if (RoundTripsExplain(figures)) {
    return {Bottleneck::Kind::kNetwork,
            absl::StrFormat("%s, much of it for round trips of %.1f ms. Run walpost nearer to the "
                            "brokers, or use more partitions or larger batches",
                            waited, round_trip_ms)};
  }
  if (figures.read_back_per_second > 0 &&
      figures.read_back_per_second < kReadBackRatio * figures.events_per_second) {
    return {Bottleneck::Kind::kNetwork,
            waited + ", and reading the topic back was hardly faster. Try compression.type"};
  }
  return {Bottleneck::Kind::kBroker,
          absl::StrFormat("%s, though a round trip takes only %.1f ms. Look at the brokers' disks, "
                          "replication and quotas",
                          waited, round_trip_ms)};
}

}  // namespace

const char* NameOf(Bottleneck::Kind kind) {
  constexpr const char* kNames[] = {"database", "relay", "network", "broker"};
  return kNames[static_cast<int>(kind)];
}

// Whatever is slow holds up all that comes before it, so the search starts at the far end. A busy
// thread of the Kafka client fills the window too, which is why that comes first.
Bottleneck FindBottleneck(const DrainFigures& figures) {
  const std::string busy = absl::StrFormat("the relay's busiest thread worked %.0f%% of the time",
                                           100 * std::min(figures.busiest_thread, 1.0));
  const bool waits_for_kafka = figures.window_full >= kMostOfTheTime;
  if (figures.busiest_thread >= kBusyShare && !(waits_for_kafka && RoundTripsExplain(figures)))
    return {Bottleneck::Kind::kRelay, busy + ". Give it a faster core, or one of its own"};
  if (waits_for_kafka) return BehindTheWindow(figures);
  if (figures.sender_blocked >= kMostOfTheTime) {
    if (figures.busiest_thread + figures.window_full >= kBusyShare) {
      return figures.window_full > figures.busiest_thread
                 ? BehindTheWindow(figures)
                 : Bottleneck{Bottleneck::Kind::kRelay,
                              busy + ", and the WAL sender waited for it"};
    }
    return {Bottleneck::Kind::kNetwork,
            absl::StrFormat("the WAL sender waited for its socket %.0f%% of the time, while the "
                            "relay had time to spare. Run walpost nearer to the database",
                            100 * figures.sender_blocked)};
  }
  return {Bottleneck::Kind::kDatabase,
          busy + ", and Kafka kept up. One server process decodes a slot, on one core"};
}

std::optional<absl::Duration> TimeToDrain(absl::Duration outage, double rate, double drain_rate) {
  if (drain_rate <= rate) return std::nullopt;
  return outage * (rate / (drain_rate - rate));
}

}  // namespace walpost

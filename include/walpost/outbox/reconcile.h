// Compares outbox rows with the records on their topics, in bounded memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/outbox/horizon.h"
#include "walpost/outbox/outbox.h"

namespace walpost {

// On each record that `walpost replay` sends.
inline constexpr char kReplayHeader[] = "walpost.replay";

enum class Fate : uint8_t {
  kMissing,
  kAltered,  // A record with its id has another key, value or headers.
  kDuplicated,
  kDeadLettered,
  kInFlight,
  kExpired,    // Not there, and its partition has lost all records of its time.
  kCompacted,  // Not there, and its topic keeps only a later record of its key.
  kFiltered,   // The config makes no record of it.
  kDelivered,
};
inline constexpr size_t kFates = 9;

// A word in snake case.
const char* NameOf(Fate fate);

struct FateCounts {
  int64_t& operator[](Fate fate) { return counts[static_cast<size_t>(fate)]; }
  int64_t operator[](Fate fate) const { return counts[static_cast<size_t>(fate)]; }
  int64_t total() const;

  std::array<int64_t, kFates> counts = {};
};

struct Reconciliation {
  FateCounts fates;
  int64_t topics = 0;
  int64_t records = 0;
  std::vector<std::string> notes;
};

// Calls `visit` once for each event row in `range`, in no order. Records from after
// `records_until_us` are not read, which can only make rows look unsent.
absl::StatusOr<Reconciliation> Reconcile(
    Outbox& outbox, const Horizon& horizon, const TimeRange& range,
    std::optional<int64_t> records_until_us,
    absl::FunctionRef<absl::Status(const RowRef& row, Fate fate)> visit);

}  // namespace walpost

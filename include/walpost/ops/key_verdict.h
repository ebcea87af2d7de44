// What one key of a plain table is found to be, from its rows and its records.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "walpost/ops/record_layout.h"

namespace walpost {

enum class KeyState : uint8_t {
  // Findings.
  kMissing,
  kStale,
  kSurplus,
  kUnsendable,  // The config cannot make a record of the row.
  // Undecided.
  kBusy,       // It did not match, and the relay wrote to it during each look.
  kInFlight,   // It does not match, and the relay may have yet to send its change.
  kSharedKey,  // Several rows have it, and its latest record is of none of them as they are now.
  kExpired,    // It has no record, and retention has removed records of its topic.
  // In order, from the least exact.
  kForeign,   // No row has it, and its record is of a table that the connector does not capture.
  kFiltered,  // The config does not send the change that would make it match.
  kDebezium,  // It differs only as Debezium's records are known to.
  kPartial,   // Its records lack a column, and match in the others.
  kMatching,
};
inline constexpr size_t kKeyStates = 13;

// A word in snake case.
const char* NameOf(KeyState state);
inline bool IsFinding(KeyState state) { return state <= KeyState::kUnsendable; }
inline bool IsInOrder(KeyState state) { return state >= KeyState::kForeign; }

struct KeyStateCounts {
  int64_t& operator[](KeyState state) { return counts[static_cast<size_t>(state)]; }
  int64_t operator[](KeyState state) const { return counts[static_cast<size_t>(state)]; }
  int64_t findings() const;
  int64_t undecided() const;

  std::array<int64_t, kKeyStates> counts = {};
};

// Makes `next` the row that a consumer has once it applies it to `previous`: a placeholder for an
// unchanged TOAST value leaves that column as it was.
void CarryUnchanged(const RecordLayout& layout, const RecordFields& previous, RecordFields& next);

// Stale, Debezium, partial or matching. `differences` may be null.
KeyState CompareFields(const RecordLayout& layout, const RecordFields& row, bool predates_columns,
                       const RecordFields& record, std::vector<Difference>* differences);

}  // namespace walpost

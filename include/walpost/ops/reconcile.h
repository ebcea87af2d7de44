// Compares outbox rows with the records on their topics, in bounded memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/feed/planned_table.h"
#include "walpost/ops/record_reader.h"
#include "walpost/ports/outbox_reader.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

enum class RowState : uint8_t {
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
inline constexpr size_t kRowStates = 9;

// A word in snake case.
const char* NameOf(RowState state);

struct RowStateCounts {
  int64_t& operator[](RowState state) { return counts[static_cast<size_t>(state)]; }
  int64_t operator[](RowState state) const { return counts[static_cast<size_t>(state)]; }
  int64_t total() const;

  std::array<int64_t, kRowStates> counts = {};
};

struct RowVerdict {
  RowState state;
  // It is missing for certain, and sending it now would not replace a newer record of its key.
  bool may_resend = false;
};

struct ReconcileRequest {
  std::vector<const PlannedTable*> tables;
  TimeRange range;
  SentRowsPredicate sent;
  std::string dead_letter_topic;
  // Later records are not read, which can only make rows look unsent.
  std::optional<int64_t> records_until_us;
  bool expands_json = false;
  // If set, the tables are those of ExpectedRecords, and this is its reader of topics.
  RecordReader* reader = nullptr;
};

struct Reconciliation {
  RowStateCounts states;
  int64_t topics = 0;
  int64_t records = 0;
  std::vector<std::string> notes;
  std::map<std::string, int64_t> read_since_ms;  // For each topic.
  // For each that may be compacted, where its partitions ended before it was read.
  std::map<std::string, std::vector<int64_t>> compacted_ends;
};

// Calls `visit` once for each row in the range, in no order. It reads the rows before the records.
absl::StatusOr<Reconciliation> Reconcile(
    const Clock& clock, OutboxReader& reader, TopicScanner& scanner,
    const ReconcileRequest& request,
    absl::FunctionRef<absl::Status(const RowRef& row, RowVerdict verdict)> visit);

}  // namespace walpost

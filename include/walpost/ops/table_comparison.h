// Compares each row of some plain tables with the latest record of its key, while both change, in
// bounded memory.
//
// The first look compares one hash of each. Only if some keys differ is there a second, at just
// those keys and field by field. A key that differs again is a finding if the relay has not written
// to it since the look before began; otherwise it gets another look.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/ops/key_verdict.h"
#include "walpost/ports/row_scanner.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

struct ComparedTable {
  const PlannedTable* table = nullptr;
  std::string skipped;            // Why it was not compared.
  std::vector<int> lookup_cells;  // The columns that find a row again. May be empty.
  int64_t rows = 0;
  std::string first_fault;  // Of an unsendable row.
  KeyStateCounts states;
};

// A key that is a finding, or undecided.
struct KeyFinding {
  KeyState state = KeyState::kMissing;
  size_t table = 0;   // Among the compared tables. For a surplus key, the likeliest one.
  std::string topic;  // Empty if the row yields no record.
  std::string key;    // What people call it, without what the config hides.
  std::vector<Difference> differences;
  // Of the key's latest record, if it has one.
  std::optional<int32_t> partition;
  std::optional<int64_t> offset;
  // For a repair: the row's lookup cells, or a surplus key without its schema and as it is.
  std::vector<std::string> names;
};

struct ComparisonRequest {
  std::vector<const PlannedTable*> tables;
  // Compare only these, and those that share a topic with one. Empty: all.
  std::vector<const PlannedTable*> chosen;
  // Waits for the relay to pass what is committed now, and says how far it got.
  std::function<absl::StatusOr<SentRowsPredicate>()> await_relay;
  bool with_values = false;
  ProgressListener progress;
  std::vector<const PlannedTable*> others = {};  // Never compared, but they may share a topic.
};

struct TableComparison {
  KeyStateCounts states() const;

  std::vector<ComparedTable> tables;
  int64_t records = 0;
  int64_t changed_since = 0;  // Keys that were in order, and have had newer records since.
  // For each topic, where each partition ended before the first look at it.
  std::map<std::string, std::vector<int64_t>> topics;
};

// `result` is complete in the end, and has its tables before the first visit.
absl::Status CompareTables(const LayoutContext& context, const Clock& clock, RowScanner& rows,
                           TopicScanner& scanner, const ComparisonRequest& request,
                           TableComparison& result,
                           absl::FunctionRef<absl::Status(const KeyFinding&)> visit);

}  // namespace walpost

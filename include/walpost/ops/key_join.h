// One look at some tables and their topics: rows and records, sorted by the hash of their key, and
// then judged key by key.
//
// Each topic's end is noted before the rows are read, and the topic is read after the relay has
// passed them. So a key is in order if its row equals what a consumer had at that end, or after any
// later record.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "walpost/ops/detail_file.h"
#include "walpost/ops/key_verdict.h"
#include "walpost/ports/row_scanner.h"

namespace walpost {

struct KeyedRow {
  friend bool operator<(const KeyedRow& a, const KeyedRow& b) { return a.key < b.key; }

  uint64_t key = 0;
  uint64_t content = 0;  // In a close look, the place of its details instead.
  RowVersion version;
  uint16_t table = 0;
  uint16_t topic = 0;
  bool unsendable = false;
};

struct KeyedRecord {
  friend bool operator<(const KeyedRecord& a, const KeyedRecord& b) {
    return std::tie(a.key, a.partition, a.offset) < std::tie(b.key, b.partition, b.offset);
  }

  uint64_t key = 0;
  uint64_t content = 0;  // As in KeyedRow.
  int64_t offset = 0;
  int64_t time_ms = 0;
  uint64_t lsn = 0;
  uint32_t origin = 0;
  int32_t partition = 0;
  uint16_t topic = 0;
  bool deletes = false;
  bool concurrent = false;  // It came after the end that this look noted.
  bool recent = false;      // It came after the end that the look before noted.
};

// A key, as one look finds it.
struct KeyOutcome {
  uint64_t key = 0;
  KeyState state = KeyState::kMatching;  // Never one that depends on the relay or the config.
  std::optional<KeyedRow> row;
  int64_t rows = 0;
  std::optional<KeyedRecord> record;  // Its latest.
  std::vector<Difference> differences;
};

class KeyJoin {
 public:
  using LayoutOfTable = absl::FunctionRef<const RecordLayout&(uint16_t table)>;
  using Visitor = absl::FunctionRef<absl::Status(KeyOutcome&)>;

  // With `details` the look is a close one, which compares field by field. Without, whatever is not
  // plainly equal is stale.
  explicit KeyJoin(DetailFile* details) : details_(details) {}

  absl::Status Add(const KeyedRow& row) { return rows_.Add(row); }
  absl::Status Add(const KeyedRecord& record) { return records_.Add(record); }
  void AddTruncate(const KeyedRecord& truncate);

  // Visits every key that has a row or a record, in order.
  absl::Status Run(LayoutOfTable layout_of, Visitor visit);

 private:
  struct Truncates {
    std::optional<KeyedRecord> settled;  // The latest that is not concurrent.
    std::optional<KeyedRecord> latest;
  };

  absl::Status TakeRows(KeyOutcome& outcome);
  absl::StatusOr<KeyOutcome> TakePartition(KeyOutcome outcome, LayoutOfTable layout_of);
  bool IsTruncated(const KeyedRecord& record, bool settled_only) const;
  KeyState Compare(KeyOutcome& outcome, LayoutOfTable layout_of, bool is_last) const;

  DetailFile* details_;
  SpillSorter<KeyedRow> rows_{8 << 20};
  SpillSorter<KeyedRecord> records_{8 << 20};
  absl::flat_hash_map<std::pair<uint16_t, uint32_t>, Truncates> truncates_;  // By topic and origin.
  // Of the key at hand.
  std::vector<KeyedRow> key_rows_;
  std::vector<KeyDetails> row_details_;
  KeyDetails applied_;  // Its records so far.
  KeyDetails next_;
};

}  // namespace walpost

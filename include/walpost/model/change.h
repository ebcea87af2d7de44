// What a source hands to the pipeline. Views borrow from the source's buffer, for one call.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "walpost/base/lsn.h"

namespace walpost {

// One column of one row, in PostgreSQL's text form under DateStyle=ISO, TimeZone=UTC,
// IntervalStyle=postgres, bytea_output=hex, extra_float_digits=3, and lc_monetary=C, in its table's
// encoding.
struct Cell {
  enum class State : uint8_t {
    kNull,
    kUnchanged,  // Not NULL: the server left out a TOASTed value that an update did not touch.
    kText,
  };

  static Cell Null() { return {}; }
  static Cell Unchanged() { return {{}, State::kUnchanged}; }
  static Cell Text(absl::string_view text) { return {text, State::kText}; }

  absl::string_view text;  // Not terminated by a zero byte.
  State state = State::kNull;
};

// A column as a dead letter keeps it: PostgreSQL's text, after masking and truncation.
struct KeptCell {
  friend bool operator==(const KeptCell&, const KeptCell&) = default;

  std::string column;
  std::optional<std::string> text;
  bool is_bytes = false;  // The text has no UTF-8 form, and is in the database's encoding.
};

// A column whose value goes into a table's records.
struct SentCell {
  int cell = 0;
  bool has_default = false;      // In its schema.
  bool has_placeholder = false;  // For an unchanged TOAST value.
  bool may_hold_update = false;  // It can be TOASTed, and is then a bad event if it is unchanged.
};

enum class Operation : uint8_t { kRead, kInsert, kUpdate, kDelete, kTruncate };

// A row's place in a snapshot.
enum class SnapshotMark : uint8_t {
  kNone,
  kFirst,
  kFirstInTable,
  kMiddle,
  kLastInTable,
  kLast,
  kIncremental
};

// Where and when something happened.
struct Provenance {
  Lsn lsn;                     // Of the change itself; a snapshot's starting point.
  Lsn previous_commit;         // End of the transaction before this one, if known.
  uint32_t xid = 0;            // Zero for a message outside any transaction.
  int64_t commit_time_us = 0;  // Since 1970. For a snapshot, its start.
  int64_t now_us = 0;          // The relay's wall clock, since 1970.
  SnapshotMark snapshot = SnapshotMark::kNone;
  absl::string_view origin;  // The transaction's replication origin, if it has one.
  Lsn origin_lsn;
};

struct Change {
  Operation operation = Operation::kInsert;
  std::span<const Cell> before;     // Empty unless the server sent an old row.
  bool before_is_key_only = false;  // Cells outside the replica identity are null, not known.
  std::span<const Cell> after;      // Empty for a delete or a truncate.
};

// From pg_logical_emit_message.
struct LogicalMessage {
  bool transactional = false;
  absl::string_view prefix;
  absl::string_view content;  // Any bytes.
};

}  // namespace walpost

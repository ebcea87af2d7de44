// The snapshots that a connector has yet to finish, and how far each has come. They are part of the
// position, so whoever takes the slot next goes on with them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walpost/base/lsn.h"

namespace walpost {

// A place in the order in which a table is read. Only the reader of the table interprets it.
struct ScanPosition {
  friend bool operator==(const ScanPosition&, const ScanPosition&) = default;

  // What the values are of. If the table is no longer read in that order, it starts again.
  std::string order;
  std::vector<std::string> after;  // Of the last row that is done, C-escaped. Empty: none is.
  std::vector<std::string> last;   // Of the table's last row when the reading began.
};

struct TableProgress {
  friend bool operator==(const TableProgress&, const TableProgress&) = default;

  uint32_t oid = 0;
  // An outbox's old rows must go before its new events, and none of those twice. So it is read in
  // two parts: first the rows that this pg_snapshot sees, and after the backlog any other that the
  // stream did not have. Another table has a second part only if a key has changed meanwhile.
  std::string boundary;
  bool second_part = false;
  ScanPosition scan;
  int64_t rows = 0;
};

// Users' SQL that chooses a table's rows: a condition, or for a blocking snapshot a whole SELECT.
struct RowChoice {
  friend bool operator==(const RowChoice&, const RowChoice&) = default;

  uint32_t oid = 0;  // Zero: every table of the job.
  std::string sql;
};

struct SnapshotJob {
  // The numbers are stored.
  enum class Kind {
    kFirst = 0,     // The rows from before the slot.
    kNewTable = 1,  // The rows from before a table joined the publication.
    kAgain = 2,     // Every row, ahead of the stream.
    kAfterGap = 3,  // Every row, after the older changes that the backlog has of it.
    kBlocking = 4,  // Asked for by one of Debezium's signals, as is the next.
    kIncremental = 5,
    kBackfill = 6,
  };

  // Whether the promise depends on it. Nobody may pause or cancel such a job, and its faults stop
  // the connector.
  bool is_owed() const { return kind <= Kind::kAfterGap; }
  // Whether it leaves out the rows whose inserts the stream has. Other jobs send every row.
  bool skips_streamed_rows() const { return kind <= Kind::kNewTable; }
  // Whether its records are those of Debezium's incremental snapshot.
  bool is_incremental() const { return kind >= Kind::kIncremental; }
  // The OIDs of the tables that are not done, those that are started first.
  std::vector<uint32_t> TablesLeft() const;
  friend bool operator==(const SnapshotJob&, const SnapshotJob&) = default;

  Kind kind = Kind::kFirst;
  std::string id;                // The signal's or the backfill's.
  std::vector<uint32_t> tables;  // The OIDs of those that are not yet started, in order.
  std::vector<TableProgress> started;
  std::vector<RowChoice> choices;
  std::string surrogate_key;  // A column by which to read, in place of the key.
  std::string boundary;       // For kFirst, the slot's own pg_snapshot, if it is known.
  Lsn since;                  // The stream's position when the job was made.
  bool of_all_tables = false;
  bool paused = false;
  int64_t rows_per_second = 0;  // Zero: no limit.

  int64_t start_us = 0;  // Since 1970. Zero until it has started.
  int64_t table_count = 0;
  int64_t estimated_rows = 0;
  int64_t rows = 0;
  std::string error;  // The last table that was given up, and why.
  bool cancelled = false;
};

struct Snapshots {
  // Among the jobs, or those that have ended.
  const SnapshotJob* FindBackfill(const std::string& id) const;
  void NoteEnded(const SnapshotJob& job);
  bool HasOwedJob() const;
  // Whether a job that is owed makes up for every row that was passed over before it.
  bool HasJobOfAllTables() const;
  friend bool operator==(const Snapshots&, const Snapshots&) = default;

  std::vector<SnapshotJob> jobs;   // Oldest first.
  std::vector<SnapshotJob> ended;  // The latest few backfills, for the command that waits for one.
  uint64_t last_request = 0;       // The number of the last BackfillRequest that was taken.
  // Tables that the config came to capture when they had rows, which no job has sent since.
  std::vector<uint32_t> never_sent;
  int64_t signal_offset = -1;  // The next to read of the signal topic. Negative: not known.
};

// What `walpost backfill` leaves in the position topic for the relay.
struct BackfillRequest {
  enum class Action { kStart = 0, kPause = 1, kResume = 2, kCancel = 3 };

  uint64_t number = 0;
  Action action = Action::kStart;
  // For all but kStart: an id, or none for every backfill; and a new rate, unless it is negative.
  SnapshotJob job;
};

}  // namespace walpost

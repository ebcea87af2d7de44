// Reading tables' rows, a chunk at a time. Besides outages, a call may fail with kNoAnswer while
// another session has the table locked, and with kRestart if the table is no longer as the
// inventory has it. After any failure the scan is spent, and a new one goes on from its position.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/catalog/inventory.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"
#include "walpost/position/snapshot_job.h"
#include "walpost/position/xid_snapshot.h"

namespace walpost {

// Which rows to read, and in which order. They are always among those that the stream has.
struct ScanRequest {
  // By the transaction that wrote the row's current version.
  enum class Part { kAll, kSeenByBoundary, kNotSeenByBoundary };

  Part part = Part::kAll;
  XidSnapshot boundary;
  std::string condition;  // Users' SQL, as is the next. Neither can write, or run a statement more.
  std::string select;     // In place of the table.
  bool only_pending = false;    // Just the rows that polling has not sent.
  bool in_write_order = false;  // Otherwise in the order of the key, or of storage.
  std::string surrogate_key;
  // An update may move a row to a page that is already read, so only then is a table read by page.
  bool updates_are_streamed = true;
  bool as_of_anchor = false;  // Otherwise each chunk is as of its own moment.
  // A chunk has about this size, and at most this many rows. A table that no index can give in the
  // wanted order is one chunk, however large.
  size_t chunk_bytes = 1 << 20;
  int64_t chunk_rows = 1 << 16;
  ScanPosition from;
  bool surveys = false;  // No chunk starts until TableScan::survey() is known.
};

// Of all the rows that a request chooses, wherever its scan starts.
struct TableSurvey {
  int64_t rows = 0;
  std::vector<std::string>
      last;  // The last row's order_columns(), if it is read by key. C-escaped.
};

// The moment as of which a chunk is read.
struct ChunkMoment {
  XidSnapshot snapshot;
  Lsn flushed;  // Past the commits that the snapshot sees, apart from asynchronous ones.
};

// One table, for as long as its definition stays the same. A chunk locks the table only until the
// server has sent it.
class TableScan {
 public:
  enum class Next { kRow, kPending, kChunkEnd, kTableEnd };

  virtual ~TableScan() = default;

  virtual const Table& table() const = 0;
  // The columns whose values position() has.
  virtual const std::vector<std::string>& order_columns() const = 0;

  virtual TableSurvey survey() const { return {}; }

  // Whether a chunk is left, and a reader is free for it.
  virtual bool can_start_chunk() const = 0;
  // Has the server begin it. Nothing if it turns out to allow no more readers.
  virtual absl::StatusOr<std::optional<ChunkMoment>> StartChunk() = 0;
  // Takes in what the server has sent, as far as there is room, without waiting.
  virtual absl::Status Gather() = 0;
  // Steps through the chunks that were started, in order, waiting at most `timeout`.
  virtual absl::StatusOr<Next> Read(absl::Duration timeout) = 0;
  // Valid until RowIsDone(), which must come before the next Read().
  virtual std::span<const Cell> row() const = 0;
  // Known only where the key may not identify the row, and otherwise zero.
  virtual uint32_t row_xmin() const = 0;
  // Whether it is known that no row follows.
  virtual bool row_is_last() const = 0;
  virtual void RowIsDone() = 0;
  // After the rows that are done.
  virtual ScanPosition position() const = 0;
  // Lets go of the table's locks, for a long wait. row() stays valid.
  virtual void Suspend() = 0;
};

class SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;

  // Keeps the moment that a new slot has exported, or with no name the present one, for the scans
  // to come. That locks no table. It is lost when a table that is read turns out to have been
  // rewritten since, as the old rows are then gone.
  virtual absl::StatusOr<XidSnapshot> Anchor(const std::string& exported_name) = 0;
  virtual bool is_anchored() const = 0;
  // Drops the anchor, and closes the readers' connections. No scan may be open.
  virtual void Release() = 0;

  virtual absl::StatusOr<std::unique_ptr<TableScan>> Open(const Inventory& inventory,
                                                          const Inventory::Captured& captured,
                                                          const ScanRequest& request) = 0;
  // It ignores the request's order and position. True too if that cannot be told quickly.
  virtual absl::StatusOr<bool> HasRows(const Inventory& inventory,
                                       const Inventory::Captured& captured,
                                       const ScanRequest& request) = 0;

  virtual absl::StatusOr<XidSnapshot> Now() = 0;
  // The transactions that have written to these tables and are not yet visible.
  virtual absl::StatusOr<std::vector<uint32_t>> FindWriters(const std::vector<uint32_t>& oids) = 0;
  // Whether this relay may count as a synchronous standby.
  virtual absl::StatusOr<bool> MayCommitsAwaitRelay() = 0;

  // `walpost backfill` leaves its request in the position topic, and then calls the relay through
  // the database, which spares that from watching the topic. The first WasCalled() of a connection
  // starts to listen, and is true.
  virtual absl::Status CallRelay() = 0;
  virtual absl::StatusOr<bool> WasCalled() = 0;
};

}  // namespace walpost

// The database, as the feeds see it. Calls on it and on its parts block for a bounded time or until
// a stop is requested, and their errors are typed by base/fault.h.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/ports/catalog_reader.h"
#include "walpost/ports/replication_slot.h"
#include "walpost/ports/row_lookup.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/ports/wal_stream.h"
#include "walpost/position/continuity.h"

namespace walpost {

class Database {
 public:
  virtual ~Database() = default;

  // Finds the primary.
  virtual absl::Status Connect() = 0;
  // Closes everything at once and frees the slot. The last frame stays valid.
  virtual void Disconnect() = 0;

  virtual absl::StatusOr<Server> Identify() = 0;
  // A position after every commit that is visible now, which the stream is sure to reach.
  virtual absl::StatusOr<Lsn> MarkWal() = 0;

  // These live as long as the database, and their calls fail while it is not connected.
  virtual ReplicationSlot& slot() = 0;
  virtual RowLookup& rows() = 0;
  virtual WalStream& stream() = 0;
  virtual CatalogReader& catalog() = 0;
  virtual SnapshotReader& snapshots() = 0;
};

}  // namespace walpost

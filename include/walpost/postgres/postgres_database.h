#pragma once

#include "walpost/ports/database.h"
#include "walpost/postgres/copy_snapshot.h"
#include "walpost/postgres/postgres_catalog.h"
#include "walpost/postgres/postgres_lookup.h"
#include "walpost/postgres/postgres_slot.h"
#include "walpost/postgres/postgres_stream.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// The database on libpq. One thread.
class PostgresDatabase : public Database {
 public:
  PostgresDatabase(const Settings& settings, const Clock& clock)
      : primary_(settings.database, clock),
        slot_(settings, primary_),
        stream_(settings.database, clock, primary_),
        catalog_(settings, clock, primary_),
        snapshots_(settings, primary_) {}

  absl::Status Connect() override;
  void Disconnect() override;
  absl::StatusOr<Server> Identify() override;
  absl::StatusOr<Lsn> MarkWal() override;
  ReplicationSlot& slot() override { return slot_; }
  RowLookup& rows() override { return rows_; }
  WalStream& stream() override { return stream_; }
  CatalogReader& catalog() override { return catalog_; }
  SnapshotReader& snapshots() override { return snapshots_; }

  // Connecting just this is enough for catalog(), and asks nothing of the server's wal_level.
  Primary& primary() { return primary_; }
  // The SQL connection, while connected.
  absl::StatusOr<Connection*> Sql() { return primary_.Sql(); }

 private:
  Primary primary_;
  PostgresSlot slot_;
  PostgresStream stream_;
  PostgresCatalog catalog_;
  CopySnapshotReader snapshots_;
  Server server_;
  PostgresLookup rows_{primary_, catalog_};
};

}  // namespace walpost

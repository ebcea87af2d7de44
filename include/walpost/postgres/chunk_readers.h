#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// The connections on which snapshots read, and the moment that they may share. One thread.
class ChunkReaders {
 public:
  // A read-only transaction that has locked one table.
  struct Reading {
    Connection connection;
    ChunkMoment moment;
    // These differ whenever the table's columns or keys do, and whenever its rows may have moved.
    std::string definition;
    std::string storage;
  };

  ChunkReaders(const Settings& settings, Primary& primary)
      : settings_(settings), primary_(primary) {}

  absl::StatusOr<XidSnapshot> Anchor(const std::string& exported_name);
  bool is_anchored() const { return anchor_.has_value(); }
  void Release();

  // Fails as ports/snapshot_reader.h says.
  absl::StatusOr<Reading> Begin(const CatalogTable& table, bool as_of_anchor);
  // For a connection whose transaction has ended.
  void Return(Connection connection) { idle_.push_back(std::move(connection)); }

  Primary& primary() { return primary_; }

 private:
  absl::StatusOr<Connection> Connect();
  static absl::Status Explain(const absl::Status& error, const CatalogTable& table,
                              const std::string& role);

  const Settings& settings_;
  Primary& primary_;
  std::vector<Connection> idle_;
  std::optional<Connection> anchor_;
  std::string anchor_name_;
};

// Of a result whose column "snapshot" is a pg_snapshot.
XidSnapshot SnapshotOf(const Rows& rows);

}  // namespace walpost

#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walpost/ports/database.h"
#include "walpost/postgres/connection.h"
#include "walpost/postgres/inventory.h"
#include "walpost/postgres/replication_stream.h"

namespace walpost {

// The source on libpq: one connection for the stream and one for the catalog. One thread.
class PostgresSource : public Database, ReplicationSlot, WalStream, CatalogReader, SnapshotReader {
 public:
  PostgresSource(const Settings& settings, const Clock& clock)
      : settings_(settings), clock_(clock) {}

  absl::Status Connect() override;
  void Disconnect() override;
  absl::StatusOr<Server> Identify() override;
  absl::StatusOr<std::optional<Slot>> Find() override;
  absl::StatusOr<NewSlot> Create() override;
  absl::Status Drop() override;
  absl::StatusOr<Publication> ReadPublication(bool may_be_cached) override;
  absl::StatusOr<Publication> PreparePublication(bool only_inserts_needed) override;
  absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& exported_name,
                                                 const SnapshotScope& scope) override;
  absl::StatusOr<Lsn> MarkWal() override;
  absl::Status Start() override;
  void Finish() override;
  absl::Status Check() override;
  absl::StatusOr<std::optional<absl::string_view>> NextFrame() override;
  absl::StatusOr<bool> Receive(absl::Duration timeout, bool coalesce) override;
  std::optional<Lsn> DecodableFrom() override;
  void Acknowledge(Lsn lsn) override;
  void Reply(Lsn received) override;
  absl::StatusOr<std::optional<Table>> Describe(const pgoutput::Relation& relation) override;

  ReplicationSlot& slot() override { return *this; }
  WalStream& stream() override { return *this; }
  CatalogReader& catalog() override { return *this; }
  SnapshotReader& snapshots() override { return *this; }

  // The catalog connection, while connected.
  absl::StatusOr<Connection*> Sql();

 private:
  absl::StatusOr<Connection*> Replication();
  absl::StatusOr<Rows> Query(const std::string& sql,
                             const std::vector<std::string>& parameters = {});
  absl::StatusOr<const Inventory*> TakeInventory(bool may_be_cached);
  absl::StatusOr<const CatalogTable*> FindCapturedParent(const pgoutput::Relation& relation);
  absl::Status AwaitVisibility(uint32_t xid);
  absl::Status ReportBlockers(int pid, std::string& reported);

  const Settings& settings_;
  const Clock& clock_;
  std::optional<Connection> sql_;
  std::optional<Connection> replication_;  // Until it becomes the stream.
  std::unique_ptr<ReplicationStream> stream_;
  CopyData frame_;
  Server server_;
  uint32_t visible_xid_ = 0;
  std::optional<Inventory> inventory_;
  absl::Time inventory_expiry_;
  std::string fingerprint_;
  std::set<std::string> watched_names_;
  std::vector<std::string> warned_;
};

}  // namespace walpost

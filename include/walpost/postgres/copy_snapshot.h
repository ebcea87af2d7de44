#pragma once

#include <memory>
#include <string>
#include <vector>

#include "walpost/config/settings.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/chunk_readers.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// Reads the captured tables with COPY, on connections of its own.
class CopySnapshotReader : public SnapshotReader {
 public:
  CopySnapshotReader(const Settings& settings, Primary& primary)
      : settings_(settings), primary_(primary), readers_(settings, primary) {}

  absl::StatusOr<XidSnapshot> Anchor(const std::string& exported_name) override {
    return readers_.Anchor(exported_name);
  }
  bool is_anchored() const override { return readers_.is_anchored(); }
  void Release() override { readers_.Release(); }
  absl::StatusOr<std::unique_ptr<TableScan>> Open(const Inventory& inventory,
                                                  const Inventory::Captured& captured,
                                                  const ScanRequest& request) override;
  absl::StatusOr<bool> HasRows(const Inventory& inventory, const Inventory::Captured& captured,
                               const ScanRequest& request) override;
  absl::StatusOr<XidSnapshot> Now() override;
  absl::StatusOr<std::vector<uint32_t>> FindWriters(const std::vector<uint32_t>& oids) override;
  absl::StatusOr<bool> MayCommitsAwaitRelay() override;
  absl::Status CallRelay() override;
  absl::StatusOr<bool> WasCalled() override;

  // The primary's connections have been closed.
  void Disconnect();

 private:
  std::string Channel() const;

  const Settings& settings_;
  Primary& primary_;
  ChunkReaders readers_;
  bool listens_ = false;
};

}  // namespace walpost

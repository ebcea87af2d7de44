#pragma once

#include <memory>
#include <string>

#include "walpost/config/settings.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// Reads the captured tables with COPY, in one transaction on a connection of its own.
class CopySnapshotReader : public SnapshotReader {
 public:
  CopySnapshotReader(const Settings& settings, const Clock& clock, Primary& primary)
      : settings_(settings), clock_(clock), primary_(primary) {}

  absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& exported_name,
                                                 const SnapshotScope& scope) override;

 private:
  absl::Status AwaitWriters(const SnapshotScope& scope);

  const Settings& settings_;
  const Clock& clock_;
  Primary& primary_;
};

}  // namespace walpost

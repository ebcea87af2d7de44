#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/connection.h"
#include "walpost/postgres/inventory.h"

namespace walpost {

// Reads the captured tables with COPY, in one transaction on `connection`, a row at a time. See
// Source::OpenSnapshot. `while_silent` runs while the server sends nothing, and may end the wait.
absl::StatusOr<std::unique_ptr<Snapshot>> OpenCopySnapshot(
    Connection connection, const Settings& settings, std::function<absl::Status()> while_silent,
    const std::string& exported_name, const SnapshotScope& scope);

}  // namespace walpost

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/chunk_readers.h"

namespace walpost {

// Reads a table with one COPY for each chunk, on up to snapshot.max.threads connections at once.
// The scan borrows `settings` and `readers`.
absl::StatusOr<std::unique_ptr<TableScan>> OpenCopyScan(const Settings& settings,
                                                        ChunkReaders& readers,
                                                        const Inventory& inventory,
                                                        const Inventory::Captured& captured,
                                                        const ScanRequest& request);

}  // namespace walpost

// The catalog and the snapshots of the simulated database.
#pragma once

#include <functional>

#include "tests/simulation/instance.h"

namespace walpost::simulation {

// Lets a step pass, and fails if the connection is gone.
using Call = std::function<absl::Status()>;

std::vector<Cell> CellsOf(const OutboxRow& row);

std::unique_ptr<CatalogReader> MakeCatalogReader(World& world, Call call);
// An exported snapshot's name is the LSN that it is as of.
std::unique_ptr<SnapshotReader> MakeSnapshotReader(World& world, Call call);

}  // namespace walpost::simulation

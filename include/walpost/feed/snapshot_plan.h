// Which tables a snapshot has, and how each is read. No I/O.
#pragma once

#include <string>
#include <vector>

#include "walpost/catalog/catalog.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/position/position.h"

namespace walpost {

// The OIDs of the captured tables among `wanted`, or with none those that the config wants a
// snapshot of. They are in the order of table.include.list, and within one pattern by name.
std::vector<uint32_t> ChooseTables(const Settings& settings, const Inventory& inventory,
                                   const TableSet& wanted);

// A job for the snapshot that is due at `position`.
SnapshotJob PlanDueSnapshot(const Settings& settings, const Inventory& inventory,
                            const Position& position, SnapshotJob::Kind kind);

std::vector<uint32_t> WithPartitions(const Inventory& inventory, std::vector<uint32_t> oids);
int64_t EstimateRows(const Inventory& inventory, uint32_t oid);

// The job's rows of the table. It leaves order, part and chunks as they are by default.
ScanRequest RowsOf(const Settings& settings, const SnapshotJob& job,
                   const Inventory::Captured& captured, bool polled);

// How many rows Debezium reads at a time in an incremental snapshot.
int64_t DebeziumChunkRows(const Settings& settings);

// For the log: "snapshot", or "backfill ID".
std::string NameOf(const SnapshotJob& job);

}  // namespace walpost

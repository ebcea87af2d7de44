// Every way in which a position changes, other than by moving on to a checkpoint. Each
// function returns the position to store. docs/internals/architecture.md draws the states.
//
// The furthest position in the topic wins, so a transition that may move the cursor back starts a
// new generation, which outranks all of the one before.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walpost/position/continuity.h"
#include "walpost/position/position.h"

namespace walpost {

enum class PositionState {
  kRetired,   // The slot was dropped on purpose: the next run starts afresh.
  kPolling,   // A relay polls the table, and there is no slot.
  kNoSlot,    // The slot is yet to be created, or a snapshot-only connector needs none.
  kSnapshot,  // The slot exists, and a snapshot is owed.
  kStreaming,
};
PositionState StateOf(const Position& position);

// Whether a relay on the slot goes on from this position, rather than starting afresh.
bool IsResumable(const std::optional<Position>& stored);

// A first start, or one after `previous` was retired or polled. After polling a snapshot of the
// pending rows is due in any case.
Position FirstPosition(const std::optional<Position>& previous, const std::string& slot,
                       bool snapshot, int64_t now_us);
// For a connector that polls the database of this server.
Position PollingPosition(const std::optional<Position>& previous, const std::string& system_id,
                         const std::string& database, const std::string& slot);

// The position as of the server that it has been checked against, which may be on a later timeline.
Position OnServer(Position position, const Server& server, const std::string& slot);
// The slot was created at `start`, by this connector.
Position SlotCreated(Position position, Lsn start, int64_t now_us);
// A slot that was there already, such as Debezium's, is read from `lsn` on.
Position TakenOver(Position position, Lsn lsn, bool snapshot_finished);

// A snapshot of these tables is due too; with none, of all tables.
Position SnapshotDue(Position position, const TableSet& tables);
// This job takes the snapshot that was due. Its progress and its end come with checkpoints.
Position SnapshotPlanned(Position position, SnapshotJob job);
// No snapshot is to be taken, whatever was owed.
Position SnapshotWaived(Position position);

// By a person's choice the stream goes on from `cursor`.
Position Restarted(Position position, const Cursor& cursor);
// The catalog with this digest is stored ahead of the position.
Position WithCatalog(Position position, uint64_t digest);
// Rows written until `now_us` may never have been sent.
Position GapAccepted(Position position, int64_t now_us);
Position Retired(Position position);

}  // namespace walpost

#include "walpost/position/transitions.h"

#include <algorithm>

namespace walpost {
namespace {

uint64_t NextGeneration(const std::optional<Position>& previous) {
  return previous ? previous->generation + 1 : 1;
}

}  // namespace

PositionState StateOf(const Position& position) {
  if (position.retired) return position.polled ? PositionState::kPolling : PositionState::kRetired;
  if (!position.cursor.lsn) return PositionState::kNoSlot;
  return position.snapshot_pending ? PositionState::kSnapshot : PositionState::kStreaming;
}

bool IsResumable(const std::optional<Position>& stored) { return stored && !stored->retired; }

Position FirstPosition(const std::optional<Position>& previous, const std::string& slot,
                       bool snapshot, int64_t now_us) {
  const bool polled = previous && previous->polled;
  return {.generation = NextGeneration(previous),
          .slot = slot,
          .snapshot_pending = snapshot || polled,
          .polled = polled,
          .unsent_until_us = snapshot || polled ? 0 : now_us,
          .catalog_digest = previous ? previous->catalog_digest : 0};
}

Position PollingPosition(const std::optional<Position>& previous, const std::string& system_id,
                         const std::string& database, const std::string& slot) {
  const bool polled_before = previous && StateOf(*previous) == PositionState::kPolling;
  return Position{.generation = polled_before ? previous->generation : NextGeneration(previous),
                  .retired = true,
                  .system_id = system_id,
                  .database = database,
                  .slot = slot,
                  .snapshot_pending = true,
                  .polled = true,
                  .catalog_digest = previous ? previous->catalog_digest : 0};
}

Position OnServer(Position position, const Server& server, const std::string& slot) {
  position.system_id = server.system_id;
  position.database = server.database;
  position.slot = slot;
  position.timeline = server.timeline;
  position.timeline_start = server.timeline_start();
  return position;
}

Position SlotCreated(Position position, Lsn start, int64_t now_us) {
  position.cursor = Cursor::At(start);
  if (!position.snapshot_pending) position.unsent_until_us = now_us;
  return position;
}

Position TakenOver(Position position, Lsn lsn, bool snapshot_finished) {
  position.cursor = Cursor::At(lsn);
  if (snapshot_finished) position.snapshot_pending = false;
  return position;
}

Position SnapshotDue(Position position, const TableSet& tables, Lsn after) {
  TableSet due = {position.snapshot_tables, position.snapshot_oids};
  const bool of_all = tables.empty() || (position.snapshot_pending && due.empty());
  due.Add(tables);
  if (of_all) due = {};
  position.snapshot_after = std::max(position.snapshot_after, after);
  position.snapshot_pending = true;
  position.snapshot_tables = std::move(due.names);
  position.snapshot_oids = std::move(due.oids);
  return position;
}

Position SnapshotFinished(Position position) {
  // Only a snapshot of every row of every table makes up for rows that were passed over before it.
  if (position.snapshot_tables.empty() && !position.polled) position.unsent_until_us = 0;
  return SnapshotWaived(std::move(position));
}

Position SnapshotWaived(Position position) {
  position.snapshot_pending = position.polled = false;
  position.snapshot_tables.clear();
  position.snapshot_oids.clear();
  position.snapshot_after = {};
  return position;
}

Position Restarted(Position position, const Cursor& cursor) {
  position.generation = NextGeneration(position);
  position.cursor = cursor;
  position.snapshot_after = {};  // It may be of WAL that the server no longer has.
  return position;
}

Position WithCatalog(Position position, uint64_t digest) {
  position.catalog_digest = digest;
  position.publication = {};
  return position;
}

Position GapAccepted(Position position, int64_t now_us) {
  position.unsent_until_us = now_us;
  return position;
}

Position Retired(Position position) {
  position.generation = NextGeneration(position);
  position.retired = true;
  return position;
}

}  // namespace walpost

#include "walpost/position/transitions.h"

#include "absl/algorithm/container.h"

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
          .unsent_until_us = snapshot || polled ? 0 : now_us};
}

std::optional<Position> PollingPosition(const std::optional<Position>& previous,
                                        const std::string& database, const std::string& slot) {
  if (previous && StateOf(*previous) == PositionState::kPolling) return std::nullopt;
  return Position{.generation = NextGeneration(previous),
                  .retired = true,
                  .database = database,
                  .slot = slot,
                  .snapshot_pending = true,
                  .polled = true};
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

Position SnapshotDue(Position position, const std::vector<std::string>& tables) {
  const bool of_all =
      tables.empty() || (position.snapshot_pending && position.snapshot_tables.empty());
  position.snapshot_pending = true;
  if (of_all) position.snapshot_tables.clear();
  for (const std::string& table : tables) {
    if (!of_all && !absl::c_linear_search(position.snapshot_tables, table))
      position.snapshot_tables.push_back(table);
  }
  return position;
}

Position SnapshotFinished(Position position) {
  // Only a snapshot of every row of every table makes up for rows that were passed over before it.
  if (position.snapshot_tables.empty() && !position.polled) position.unsent_until_us = 0;
  position.snapshot_pending = position.polled = false;
  position.snapshot_tables.clear();
  return position;
}

Position Restarted(Position position, const Cursor& cursor,
                   const std::optional<std::vector<std::string>>& snapshot, bool keep_pending) {
  position.generation = NextGeneration(position);
  position.cursor = cursor;
  if (!keep_pending) {
    position.snapshot_pending = false;
    position.snapshot_tables.clear();
  }
  if (!keep_pending || snapshot) position.polled = false;
  return snapshot ? SnapshotDue(std::move(position), *snapshot) : position;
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

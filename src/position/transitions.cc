#include "walpost/position/transitions.h"

#include <algorithm>

namespace walpost {
namespace {

uint64_t NextGeneration(const std::optional<Position>& previous) {
  return previous ? previous->generation + 1 : 1;
}

void ClearWhatIsDue(Position& position) {
  position.snapshot_due = false;
  position.snapshot_tables.clear();
  position.snapshot_oids.clear();
}

// What was asked for before must not be taken for new.
Snapshots NoJobs(const std::optional<Position>& previous) {
  if (!previous) return {};
  return {.last_request = previous->snapshots.last_request,
          .signal_offset = previous->snapshots.signal_offset};
}

}  // namespace

PositionState StateOf(const Position& position) {
  if (position.retired) return position.polled ? PositionState::kPolling : PositionState::kRetired;
  if (!position.cursor.lsn) return PositionState::kNoSlot;
  return position.owes_snapshot() ? PositionState::kSnapshot : PositionState::kStreaming;
}

bool IsResumable(const std::optional<Position>& stored) { return stored && !stored->retired; }

Position FirstPosition(const std::optional<Position>& previous, const std::string& slot,
                       bool snapshot, int64_t now_us) {
  const bool polled = previous && previous->polled;
  return {.generation = NextGeneration(previous),
          .slot = slot,
          .snapshot_due = snapshot || polled,
          .snapshots = NoJobs(previous),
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
                  .snapshot_due = true,
                  .snapshots = NoJobs(previous),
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
  if (!position.owes_snapshot()) position.unsent_until_us = now_us;
  return position;
}

Position TakenOver(Position position, Lsn lsn, bool snapshot_finished) {
  position.cursor = Cursor::At(lsn);
  return snapshot_finished ? SnapshotWaived(std::move(position)) : position;
}

Position SnapshotDue(Position position, const TableSet& tables) {
  TableSet due = {position.snapshot_tables, position.snapshot_oids};
  const bool of_all = tables.empty() || (position.snapshot_due && due.empty());
  due.Add(tables);
  if (of_all) due = {};
  position.snapshot_due = true;
  position.snapshot_tables = std::move(due.names);
  position.snapshot_oids = std::move(due.oids);
  return position;
}

Position SnapshotPlanned(Position position, SnapshotJob job) {
  ClearWhatIsDue(position);
  position.snapshots.jobs.push_back(std::move(job));
  return position;
}

Position SnapshotWaived(Position position) {
  ClearWhatIsDue(position);
  position.polled = false;
  std::erase_if(position.snapshots.jobs, [](const SnapshotJob& job) { return job.is_owed(); });
  return position;
}

Position Restarted(Position position, const Cursor& cursor) {
  position.generation = NextGeneration(position);
  position.cursor = cursor;
  // A job that is owed counts on the stream for the rows that it has sent or leaves out, and the
  // stream may now lack changes. So its unfinished tables are sent whole.
  for (SnapshotJob& job : position.snapshots.jobs) {
    job.since = cursor.lsn;
    if (!job.is_owed()) continue;
    job.kind = SnapshotJob::Kind::kAfterGap;
    job.tables = job.TablesLeft();
    job.started.clear();
    job.boundary.clear();
    job.of_all_tables = false;
  }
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

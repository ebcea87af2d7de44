// The rows that SnapshotQueue sends because the stream has come to a change that they must precede.
#include "absl/algorithm/container.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/snapshot_plan.h"
#include "walpost/feed/snapshot_queue.h"

namespace walpost {
namespace {

// The stream waits meanwhile, and the writers may be waiting for its acknowledgement.
constexpr absl::Duration kLongestWaitForWriters = absl::Seconds(2);

constexpr absl::Duration kLongestPatience = absl::Seconds(5);

// Null if the table is not started.
TableProgress* FindStarted(SnapshotJob& job, uint32_t oid) {
  const auto found =
      absl::c_find_if(job.started, [&](const TableProgress& table) { return table.oid == oid; });
  return found == job.started.end() ? nullptr : &*found;
}

bool AwaitsFirstPart(SnapshotJob& job, uint32_t oid) {
  const TableProgress* started = FindStarted(job, oid);
  return started != nullptr ? !started->second_part : absl::c_linear_search(job.tables, oid);
}

// The stream may be far behind, and has no change of a table from before it joined the publication.
uint32_t NotBeforeJoining(const Inventory& inventory, uint32_t oid, uint32_t xid) {
  for (const CatalogTable* up = inventory.Find(oid); up != nullptr;
       up = inventory.Find(up->parent)) {
    for (const Listing& listing : {up->listing, up->schema_listing}) {
      if (listing.oid != 0 && !XidPrecedes(listing.added.xid, xid)) xid = listing.added.xid + 1;
    }
  }
  return xid;
}

// The row may move from where the scan has yet to come to where it never will. The stream has all
// of it but a TOASTed value that the update left alone. So the rows that are written from now on
// are read once more, as a second part.
void NoteMovedRow(std::vector<SnapshotJob>& jobs, uint32_t oid, const Change& change,
                  uint32_t xid) {
  const auto is_unchanged = [](const Cell& cell) { return cell.state == Cell::State::kUnchanged; };
  if (change.before.empty() || !change.before_is_key_only ||
      absl::c_none_of(change.after, is_unchanged))
    return;
  for (SnapshotJob& job : jobs) {
    TableProgress* progress = FindStarted(job, oid);
    if (progress == nullptr || progress->second_part) continue;
    const std::optional<XidSnapshot> boundary = XidSnapshot::Parse(progress->boundary);
    if (!boundary || boundary->Sees(xid)) progress->boundary = XidSnapshot::Before(xid).ToString();
  }
}

}  // namespace

absl::StatusOr<bool> SnapshotQueue::BeforeChange(const Table& table, bool is_outbox,
                                                 const Change& change, uint32_t xid) {
  TakeAdded();
  if (is_outbox) RETURN_IF_ERROR(SendOldEvents(table.oid, xid));
  if (!is_outbox) NoteMovedRow(state_.jobs, table.oid, change, xid);
  if (run_ && running_table_->oid == table.oid) {
    ASSIGN_OR_RETURN(const TableSnapshot::Pumped pumped, run_->BeforeChange(xid, patience_));
    if (pumped == TableSnapshot::Pumped::kCannotRead) RETURN_IF_ERROR(AfterRun(pumped));
    if (pumped == TableSnapshot::Pumped::kWaiting) {
      // Its query is slow, or waits for a lock. The stream gets most of the time, and the table
      // longer turns, so that both make progress.
      if (patience_ < kLongestPatience) {
        LogInfo("the snapshot of ", table.QualifiedName(), " has kept a change of it waiting for ",
                absl::FormatDuration(patience_), ", and is put off for a moment");
      }
      StopRun();
      retry_at_ = context_.clock.Now() + 3 * patience_;
      patience_ = std::min(2 * patience_, kLongestPatience);
    }
  }
  return !streamed_.WasSent(xid, table, change);
}

absl::Status SnapshotQueue::BeforeMessage(uint32_t xid) {
  TakeAdded();
  return SendOldEvents(/*oid=*/0, xid);
}

// Several outboxes may have events for one key, so the old ones of all go first.
absl::Status SnapshotQueue::SendOldEvents(uint32_t oid, uint32_t xid) {
  if (!may_owe_old_events_ || old_events_are_sent_) return absl::OkStatus();
  for (SnapshotJob& job : state_.jobs) {
    if (!job.is_owed()) continue;
    for (const uint32_t each : job.TablesLeft()) {
      if (!IsOutbox(each)) continue;
      const bool is_other_new_table = job.kind == SnapshotJob::Kind::kNewTable && each != oid;
      RETURN_IF_ERROR(SendFirstPart(
          job, each,
          is_other_new_table ? NotBeforeJoining(context_.keeper.inventory(), each, xid) : xid));
    }
  }
  old_events_are_sent_ = true;
  return absl::OkStatus();
}

absl::Status SnapshotQueue::SendFirstPart(SnapshotJob& job, uint32_t oid, uint32_t xid) {
  while (AwaitsFirstPart(job, oid)) {
    RETURN_IF_ERROR(context_.session.window.Interruption());
    RETURN_IF_ERROR(stream_->Tick());
    if (context_.clock.Now() < retry_at_) {
      RETURN_IF_ERROR(Wait());
      continue;
    }
    if (!run_ || running_job_ != &job || running_table_->oid != oid || !run_->Excludes(xid)) {
      StopRun();
      RETURN_IF_ERROR(Begin(job));
      TableProgress* progress = FindStarted(job, oid);
      if (progress == nullptr) {
        ASSIGN_OR_RETURN(progress, StartTable(job, oid));
      }
      if (RulesFor(job, *progress).sets_boundary) {
        ASSIGN_OR_RETURN(const uint32_t floor, FindBoundary(oid, xid));
        progress->boundary = XidSnapshot::Before(floor).ToString();
        floor_ = floor;
      }
      Run(job, *progress);
    }
    run_.value().GoAhead();
    ASSIGN_OR_RETURN(const TableSnapshot::Pumped pumped, run_.value().Pump());
    RETURN_IF_ERROR(AfterRun(pumped));
    if (pumped == TableSnapshot::Pumped::kWaiting) RETURN_IF_ERROR(Wait());
  }
  floor_.reset();
  return absl::OkStatus();
}

// The stream has no change of the table before `xid`, so the rows of earlier transactions are the
// old ones. If one of those is still open, the first part cannot see its rows, and must leave them
// to the second.
absl::StatusOr<uint32_t> SnapshotQueue::FindBoundary(uint32_t oid, uint32_t xid) {
  const std::vector<uint32_t> oids = WithPartitions(context_.keeper.inventory(), {oid});
  for (const absl::Time until = context_.clock.Now() + kLongestWaitForWriters;;) {
    ASSIGN_OR_RETURN(const std::vector<uint32_t> writers, reader_.FindWriters(oids));
    const auto oldest = absl::c_min_element(writers, XidPrecedes);
    if (oldest == writers.end() || !XidPrecedes(*oldest, xid)) return xid;
    if (context_.clock.Now() >= until) return *oldest;
    RETURN_IF_ERROR(Wait());
  }
}

}  // namespace walpost

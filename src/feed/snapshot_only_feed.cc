#include "walpost/feed/snapshot_only_feed.h"

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/feed/snapshot_plan.h"
#include "walpost/position/transitions.h"

namespace walpost {

absl::Status SnapshotOnlyFeed::Start(Session& session) {
  RETURN_IF_ERROR(database_.Connect());
  RETURN_IF_ERROR(
      session.window.Open(settings_.exactly_once ? Transactions::kUsed : Transactions::kNone));
  RETURN_IF_ERROR(journal_.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings_, journal_));
  RETURN_IF_ERROR(HonourPause(journal, status_));
  ASSIGN_OR_RETURN(const Server server, database_.Identify());
  const std::string& slot = settings_.database.slot_name;
  Position position = FirstPosition(journal.position, slot, /*snapshot=*/true, clock_.WallTimeUs());
  if (journal.position && IsResumable(journal.position)) {
    position = *journal.position;
    if (const std::optional<Gap> gap = FindServerGap(position, server)) return gap->ToStatus();
    if (!position.owes_snapshot()) {
      LogInfo("snapshot.mode is initial_only and the snapshot was taken before; nothing to do");
      return absl::OkStatus();
    }
  }
  RETURN_IF_ERROR(keeper_.Look());
  // A cursor is left from a run with a slot, and is only true of the timeline that it was read on.
  if (!position.cursor.lsn) position = OnServer(position, server, slot);
  if (position.snapshot_due) {
    SnapshotJob job =
        PlanDueSnapshot(settings_, keeper_.inventory(), position, SnapshotJob::Kind::kAgain);
    job.since = server.wal_end;
    position = SnapshotPlanned(std::move(position), std::move(job));
  }
  session_ = &session;
  session.checkpointer.Resume(position);
  const SnapshotContext context = {settings_, clock_, database_, keeper_, pipeline_, session};
  SnapshotQueue& snapshots = snapshots_.emplace(context, status_, /*streams=*/false);
  snapshots.set_stream(this);
  if (settings_.signals.notifies()) snapshots.set_observer(&notifier_.emplace(context));
  status_.Enter(ConnectorState::kSnapshot);
  return absl::OkStatus();
}

absl::StatusOr<Feed::Pumped> SnapshotOnlyFeed::Pump() {
  if (!snapshots_) return Pumped::kDone;
  ASSIGN_OR_RETURN(const SnapshotQueue::Turn turn, snapshots_->Pump());
  if (turn == SnapshotQueue::Turn::kIdle) return Pumped::kDone;
  RETURN_IF_ERROR(Tick());
  return Pumped::kMore;
}

void SnapshotOnlyFeed::NoteProgress(Snapshots& snapshots) {
  if (snapshots_) snapshots = snapshots_->state();
}

absl::Status SnapshotOnlyFeed::OnHold(const HeldEvent& /*event*/) {
  if (snapshots_) snapshots_->Suspend();
  return Checkpoint();
}

absl::Status SnapshotOnlyFeed::Tick() {
  return session_->checkpointer.Tick(Cursor(session_->checkpointer.stored().cursor),
                                     /*caught_up=*/false);
}

absl::Status SnapshotOnlyFeed::Checkpoint() {
  return session_->checkpointer.Checkpoint(Cursor(session_->checkpointer.stored().cursor));
}

absl::Status SnapshotOnlyFeed::Finish(absl::Status cause) {
  if (snapshots_ && !session_->window.failed()) {
    if (absl::Status stored = Checkpoint(); !stored.ok()) cause = std::move(stored);
  }
  snapshots_.reset();
  database_.Disconnect();
  return cause;
}

}  // namespace walpost

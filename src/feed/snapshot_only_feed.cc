#include "walpost/feed/snapshot_only_feed.h"

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/position/transitions.h"

namespace walpost {

absl::Status SnapshotOnlyFeed::Start(Session& session) {
  RETURN_IF_ERROR(database_.Connect());
  RETURN_IF_ERROR(
      session.window.Open(settings_.exactly_once ? Transactions::kLong : Transactions::kNone));
  RETURN_IF_ERROR(journal_.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings_, journal_));
  ASSIGN_OR_RETURN(const Server server, database_.Identify());
  const std::string& slot = settings_.database.slot_name;
  Position position = FirstPosition(journal.position, slot, /*snapshot=*/true, clock_.WallTimeUs());
  if (journal.position && IsResumable(journal.position)) {
    position = *journal.position;
    if (const std::optional<Gap> gap = FindServerGap(position, server)) return gap->ToStatus();
    if (!position.snapshot_pending) {
      LogInfo("snapshot.mode is initial_only and the snapshot was taken before; nothing to do");
      return absl::OkStatus();
    }
  }
  // A cursor is left from a run with a slot, and is only true of the timeline that it was read on.
  session.checkpointer.Resume(position.cursor.lsn ? position : OnServer(position, server, slot));
  ASSIGN_OR_RETURN(std::unique_ptr<Snapshot> snapshot, database_.snapshots().Open("", {}));
  return rows_
      .emplace(clock_, pipeline_, status_, std::move(snapshot), server.wal_end, StreamedRows())
      .Start(session);
}

absl::Status SnapshotOnlyFeed::Finish(absl::Status cause) {
  if (rows_) cause = rows_->Finish(std::move(cause));
  rows_.reset();
  database_.Disconnect();
  return cause;
}

}  // namespace walpost

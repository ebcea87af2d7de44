#include "walpost/feed/wal_feed.h"

#include <algorithm>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/engine.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

// Tables that were created since the last run and then joined the publication. What was written to
// them in between is not in the stream.
std::vector<std::string> FindLateTables(const PublicationRecord& before,
                                        const PublicationRecord& now,
                                        const Publication& publication) {
  std::vector<std::string> names;
  if (before.oid != now.oid || before.filter != now.filter) return names;
  for (const CapturedTable& table : publication.tables) {
    const auto same = [&](const PublishedTable& known) { return known.name == table.name; };
    if (table.published && table.listed &&
        std::none_of(before.tables.begin(), before.tables.end(), same)) {
      names.push_back(table.name);
    }
  }
  return names;
}

}  // namespace

absl::Status WalFeed::Start(Session& session) {
  attempt_ = std::make_unique<Attempt>(Attempt{session});
  RETURN_IF_ERROR(database_.Connect());
  // The order makes the slot the lock: only its holder fences other producers, and the position is
  // read after the fence, when no earlier relay can still commit one.
  RETURN_IF_ERROR(TakeSlot());
  RETURN_IF_ERROR(session.window.Open(!settings_.exactly_once ? Transactions::kNone
                                      : expects_snapshot_     ? Transactions::kLong
                                                              : Transactions::kShort));
  ASSIGN_OR_RETURN(const StartupState state, ReadState());
  ASSIGN_OR_RETURN(Position position, Prepare(state));
  // A producer's transaction timeout is fixed when it opens, which was before the position told
  // whether a snapshot is due. If the guess was wrong, the next session opens the other kind.
  if (settings_.exactly_once && position.snapshot_pending != expects_snapshot_) {
    expects_snapshot_ = position.snapshot_pending;
    RETURN_IF_ERROR(session.checkpointer.Store(position));
    return RestartSession();
  }
  std::unique_ptr<Snapshot> exported;
  if (!attempt_->holds_slot) {
    ASSIGN_OR_RETURN(exported, CreateSlot(position));
  }
  session.checkpointer.Resume(position);
  if (position != state.journal.position) RETURN_IF_ERROR(session.checkpointer.Store(position));
  attempt_->connected = true;
  if (position.snapshot_pending) return StartSnapshot(position, std::move(exported));
  StartReader();
  return absl::OkStatus();
}

// A slot that is missing or invalid has no holder, and ReadState() says what that means.
absl::Status WalFeed::TakeSlot() {
  const auto try_to_lead = [&]() -> absl::StatusOr<std::optional<std::string>> {
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, database_.slot().Find());
    if (!IsUsable(slot)) return std::nullopt;
    if (slot->holder_pid != 0) {
      return absl::StrCat("the slot ", settings_.database.slot_name,
                          " is in use by server process ", slot->holder_pid);
    }
    RETURN_IF_ERROR(database_.stream().Start());
    attempt_->holds_slot = true;
    return std::nullopt;
  };
  return AwaitTurn(clock_, status_, try_to_lead).status();
}

absl::StatusOr<StartupState> WalFeed::ReadState() {
  RETURN_IF_ERROR(journal_.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(StartupState state, ReadStartupState(settings_, clock_, database_, journal_));
  const bool usable = IsUsable(state.slot);
  if (usable && !attempt_->holds_slot) return Outage("another relay has created the slot");
  if (state.gap) return state.gap->ToStatus();
  if (usable) RETURN_IF_ERROR(CheckStream(database_.stream(), journal_, state.position));
  if (attempt_->holds_slot && !usable) return Outage("the slot has just been dropped");
  if (state.slot) attempt_->slot_position = state.slot->confirmed;
  attempt_->resumed_from = state.position.cursor.lsn;
  if (state.start == StartupState::Start::kTakeover) {
    LogInfo("taking over the slot ", state.position.slot, " at ",
            state.position.cursor.lsn.ToString());
  }
  return state;
}

absl::StatusOr<Position> WalFeed::Prepare(const StartupState& state) {
  ASSIGN_OR_RETURN(const Publication publication,
                   database_.catalog().PreparePublication(pipeline_.NeedsOnlyInserts()));
  Position position = state.position;
  Adopt(settings_, pipeline_, state.server, publication, position);
  const PublicationMode mode = settings_.database.publication_mode;
  const std::vector<std::string> late =
      FindLateTables(state.position.publication, position.publication, publication);
  if (position.cursor.lsn && !late.empty() &&
      (mode == PublicationMode::kUnset || mode == PublicationMode::kFiltered)) {
    position = SnapshotDue(std::move(position), late);
  }
  if (settings_.snapshot.mode == SnapshotMode::kAlways && !snapshot_taken_)
    position = SnapshotDue(std::move(position), {});
  return position;
}

// Returns the slot's own snapshot, if one is due.
absl::StatusOr<std::unique_ptr<Snapshot>> WalFeed::CreateSlot(Position& position) {
  // Stored first, so that a slot which is found later is known to be ours and its snapshot undone.
  RETURN_IF_ERROR(attempt_->session.checkpointer.Store(position));
  ASSIGN_OR_RETURN(const NewSlot slot, database_.slot().Create());
  LogInfo("created the replication slot ", position.slot, " at ", slot.start.ToString());
  attempt_->slot_position = slot.start;
  position = SlotCreated(std::move(position), slot.start, clock_.WallTimeUs());
  std::unique_ptr<Snapshot> snapshot;
  if (position.snapshot_pending) {
    ASSIGN_OR_RETURN(snapshot, database_.snapshots().Open(slot.snapshot_name,
                                                          {.only_pending = position.polled}));
  }
  RETURN_IF_ERROR(database_.stream().Start());
  return snapshot;
}

absl::Status WalFeed::StartSnapshot(const Position& position, std::unique_ptr<Snapshot> snapshot) {
  StreamedRows streamed;
  if (!snapshot) {
    // Only a new slot comes with a snapshot. A later one sees rows that the stream holds too.
    LogInfo("a snapshot is due; reading ahead for the rows that the stream will deliver itself");
    ASSIGN_OR_RETURN(snapshot,
                     database_.snapshots().Open("", {position.snapshot_tables, position.polled}));
    ASSIGN_OR_RETURN(const Lsn until, database_.MarkWal());
    Relations relations(database_.catalog(), pipeline_);
    absl::StatusOr<StreamedRows> collected =
        StreamedRows::Collect(clock_, database_.stream(), relations, position.cursor.lsn, until);
    RETURN_IF_ERROR(NoteGap(journal_, position, collected.status(), /*unreadable=*/true));
    streamed = *std::move(collected);
    RETURN_IF_ERROR(database_.stream().Start());
    // The slot was free for a moment, in which another relay may have had it.
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, database_.slot().Find());
    if (!slot || slot->confirmed != attempt_->slot_position)
      return RestartSession("the slot has moved");
  }
  return attempt_->snapshot
      .emplace(clock_, pipeline_, status_, std::move(snapshot), position.cursor.lsn,
               std::move(streamed))
      .Start(attempt_->session);
}

void WalFeed::StartReader() {
  attempt_->reader.emplace(settings_, clock_, database_, pipeline_, journal_, status_,
                           attempt_->session, attempt_->slot_position, attempt_->resumed_from);
  LogInfo("streaming from ", attempt_->session.checkpointer.stored().cursor.lsn.ToString(),
          " on slot ", settings_.database.slot_name);
  status_.Enter(Phase::kStreaming);
}

absl::StatusOr<Feed::Pumped> WalFeed::Pump() {
  if (std::optional<WalReader>& reader = attempt_->reader) {
    RETURN_IF_ERROR(reader->Step());
  } else if (std::optional<SnapshotFeed>& snapshot = attempt_->snapshot) {
    ASSIGN_OR_RETURN(const Pumped pumped, snapshot->Pump());
    if (pumped == Pumped::kMore) return pumped;
    RETURN_IF_ERROR(snapshot->Finish(absl::OkStatus()));
    snapshot.reset();
    snapshot_taken_ = true;
    // A producer with the usual transaction timeout takes over.
    if (std::exchange(expects_snapshot_, false)) return RestartSession();
    StartReader();
  }
  return Pumped::kMore;
}

absl::Status WalFeed::Maintain() {
  if (!attempt_->connected) return absl::OkStatus();
  const absl::Status stream =
      CheckStream(database_.stream(), journal_, attempt_->session.checkpointer.stored());
  if (!stream.ok()) return LoseDatabase(stream);
  return attempt_->reader ? attempt_->session.window.Fail(Audit()) : absl::OkStatus();
}

// A table outside the publication leaves no trace in the stream, so look before moving past it.
absl::Status WalFeed::BeforeStore(Position& /*position*/) {
  return attempt_->connected ? Audit() : absl::OkStatus();
}

absl::Status WalFeed::Audit() {
  const absl::StatusOr<Publication> publication =
      database_.catalog().ReadPublication(/*may_be_cached=*/true);
  if (!publication.ok()) {
    // The position keeps the old list of tables, so the next session makes this check instead.
    LoseDatabase(publication.status()).IgnoreError();
    return absl::OkStatus();
  }
  const Position& stored = attempt_->session.checkpointer.stored();
  if (const std::optional<Gap> gap = FindPublicationGap(stored, *publication))
    return gap->ToStatus();
  const std::vector<PublishedTable>& known = stored.publication.tables;
  for (const CapturedTable& table : publication->tables) {
    const bool is_known =
        std::binary_search(known.begin(), known.end(), PublishedTable{table.name},
                           [](const auto& a, const auto& b) { return a.name < b.name; });
    if (!is_known && (table.published || table.addable)) {
      attempt_->session.window.Interrupt(RestartSession("the table ", table.name, " is new"))
          .IgnoreError();
    }
  }
  return absl::OkStatus();
}

void WalFeed::Confirmed(const Position& /*position*/) {
  if (attempt_->reader) attempt_->reader->Acknowledge();
}

absl::Status WalFeed::CheckpointBeforeEvent() {
  return attempt_->reader ? attempt_->reader->Checkpoint() : absl::OkStatus();
}

// Lets go of the database at once, since one that shuts down waits for its streams. What was sent
// can still be confirmed and its position stored.
absl::Status WalFeed::LoseDatabase(const absl::Status& cause) {
  attempt_->connected = false;
  database_.Disconnect();
  return attempt_->session.window.Interrupt(cause);
}

absl::Status WalFeed::Finish(absl::Status cause) {
  if (attempt_->snapshot) cause = attempt_->snapshot->Finish(std::move(cause));
  cause = Settle(std::move(cause));
  attempt_.reset();
  database_.Disconnect();
  return cause;
}

// Unless the sink is what failed, all that was sent is confirmed and its position stored, so that a
// stop or a database restart repeats nothing.
absl::Status WalFeed::Settle(absl::Status cause) {
  SendWindow& window = attempt_->session.window;
  if (!attempt_->reader || window.failed()) return cause;
  if (Classify(cause) == Fault::kGap) {
    window.Drain().IgnoreError();
    return cause;
  }
  if (Classify(cause) == Fault::kOutage) cause = LoseDatabase(cause);
  RETURN_IF_ERROR(attempt_->reader->Checkpoint());
  database_.stream().Finish();
  attempt_->connected = false;
  if (Classify(cause) == Fault::kStop) RETURN_IF_ERROR(StopForGood());
  return cause;
}

absl::Status WalFeed::StopForGood() {
  Checkpointer& checkpointer = attempt_->session.checkpointer;
  LogInfo("all events before ", checkpointer.stored().cursor.lsn.ToString(), " are delivered");
  if (!settings_.database.drop_slot_on_stop || !clock_.stop_is_for_good()) return absl::OkStatus();
  RETURN_IF_ERROR(checkpointer.Store(Retired(checkpointer.stored())));
  RETURN_IF_ERROR(database_.slot().Drop());
  LogWarning("dropped the slot ", settings_.database.slot_name,
             ", as slot.drop.on.stop asks; nothing keeps the events committed from now on");
  return absl::OkStatus();
}

}  // namespace walpost

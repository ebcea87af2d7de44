#include "walpost/feed/wal_feed.h"

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/catalog/hidden_columns.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

// A snapshot lists the tables anew, and any of them may be renamed between the last look and that.
FormerNames NamesForSnapshot(const CatalogKeeper& keeper) {
  FormerNames names = keeper.former_names();
  for (const Inventory::Captured& captured : keeper.inventory().captured())
    names.emplace(captured.table.oid, captured.reported);
  return names;
}

}  // namespace

absl::Status WalFeed::Start(Session& session) {
  attempt_ = std::make_unique<Attempt>(Attempt{session});
  RETURN_IF_ERROR(database_.Connect());
  // The order makes the slot the lock: only its holder fences other producers, and the position is
  // read after the fence, when no earlier relay can still commit one.
  ASSIGN_OR_RETURN(attempt_->holds_slot, leadership_.TakeSlot());
  RETURN_IF_ERROR(session.window.Open(!settings_.exactly_once ? Transactions::kNone
                                      : expects_snapshot_     ? Transactions::kLong
                                                              : Transactions::kShort));
  ASSIGN_OR_RETURN(const StartupState state, ReadState());
  ASSIGN_OR_RETURN(Position position, Prepare(state));
  // A producer's transaction timeout is fixed when it opens, which was before the position told
  // whether a snapshot is due. If the guess was wrong, the next session opens the other kind.
  if (settings_.exactly_once && position.snapshot_is_due() != expects_snapshot_) {
    expects_snapshot_ = position.snapshot_is_due();
    RETURN_IF_ERROR(session.checkpointer.Store(position));
    return RestartSession();
  }
  std::unique_ptr<Snapshot> exported;
  if (!attempt_->holds_slot) {
    ASSIGN_OR_RETURN(exported, CreateSlot(position));
  }
  session.checkpointer.Resume(position);
  if (position != state.journal.position || leadership_.config().digest != state.config.digest)
    RETURN_IF_ERROR(session.checkpointer.Store(position));
  last_stored_ = session.checkpointer.stored();
  keeper_.Accept();
  attempt_->connected = true;
  if (position.snapshot_is_due()) return StartSnapshot(position, std::move(exported));
  StartReader();
  return absl::OkStatus();
}

absl::StatusOr<StartupState> WalFeed::ReadState() {
  RETURN_IF_ERROR(journal_.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(StartupState state,
                   ReadStartupState(settings_, clock_, database_, journal_, keeper_, last_stored_));
  const bool usable = IsUsable(state.slot);
  if (usable && !attempt_->holds_slot) return Outage("another relay has created the slot");
  RETURN_IF_ERROR(leadership_.CheckNotOutdated(state.config));
  if (state.gap) return StopAtGap(*state.gap, state.position);
  if (usable) RETURN_IF_ERROR(CheckDecodable(state));
  if (attempt_->holds_slot && !usable) return Outage("the slot has just been dropped");
  if (state.slot) attempt_->slot_position = state.slot->confirmed;
  attempt_->resumed_from = state.position.cursor.lsn;
  if (state.start == StartupState::Start::kTakeover) {
    LogInfo("taking over the slot ", state.position.slot, " at ",
            state.position.cursor.lsn.ToString());
  }
  return state;
}

// A slot that was copied from another server may not be decodable from the stored position on, and
// only the WAL sender's log lines tell. Without them, nothing is assumed of a slot on a new
// timeline.
absl::Status WalFeed::CheckDecodable(const StartupState& state) {
  RETURN_IF_ERROR(CheckStream(database_.stream(), journal_, state.position));
  if (database_.stream().ReportsDecoding() || state.position.timeline == state.server.timeline)
    return absl::OkStatus();
  return NoteGap(
      journal_, state.position,
      {.generation = state.position.generation,
       .cause = "the database has failed over, and this server does not say from where it "
                "can decode the slot, which may be a copy",
       .binding = true});
}

absl::StatusOr<Position> WalFeed::Prepare(const StartupState& state) {
  RETURN_IF_ERROR(keeper_.PreparePublication());
  Position position = OnServer(state.position, state.server, settings_.database.slot_name);
  const Audit audit = keeper_.RunAudit(position.cursor.lsn);
  if (audit.gap) return StopAtGap(*audit.gap, position);
  if (!audit.late.empty()) position = SnapshotDue(std::move(position), audit.late);
  // The catalog is stored ahead of the position. If it counted the late tables as published
  // already, a crash in between would forget their snapshot.
  keeper_.Accept(/*except=*/audit.late.oids);
  attempt_->late = audit.late;
  keeper_.catalog().SetConfig(leadership_.config());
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
    ASSIGN_OR_RETURN(snapshot, database_.snapshots().Open(
                                   slot.snapshot_name, {.former_names = NamesForSnapshot(keeper_),
                                                        .only_pending = position.polled}));
  }
  RETURN_IF_ERROR(database_.stream().Start());
  return snapshot;
}

absl::Status WalFeed::StartSnapshot(const Position& position, std::unique_ptr<Snapshot> snapshot) {
  for (const Inventory::Captured& captured : keeper_.inventory().captured()) {
    const KnownTable* known = keeper_.catalog().Find(captured.table.oid);
    if (known == nullptr) continue;
    if (position.snapshot_tables.empty() ||
        absl::c_linear_search(position.snapshot_oids, known->oid))
      RETURN_IF_ERROR(CheckHiddenColumns(*known));
  }
  StreamedRows streamed;
  if (!snapshot) {
    // Only a new slot comes with a snapshot. A later one sees rows that the stream holds too.
    LogInfo("a snapshot is due; reading ahead for the rows that the stream will deliver itself");
    const SnapshotScope scope = {
        .tables = {position.snapshot_tables, position.snapshot_oids},
        .former_names = NamesForSnapshot(keeper_),
        .only_pending = position.polled,
        .await_writers = !position.snapshot_tables.empty() || position.generation > 1};
    ASSIGN_OR_RETURN(snapshot, database_.snapshots().Open("", scope));
    ASSIGN_OR_RETURN(const Lsn until, database_.MarkWal());
    Relations relations(keeper_, pipeline_, [] { return absl::OkStatus(); });
    absl::StatusOr<StreamedRows> collected =
        StreamedRows::Collect(clock_, database_.stream(), relations, position.cursor.lsn, until);
    RETURN_IF_ERROR(NoteGap(journal_, position, collected.status(), /*unreadable=*/true));
    streamed = *std::move(collected);
    if (const std::optional<Gap> gap =
            AuditLateTables(keeper_.catalog(), keeper_.inventory(), attempt_->late,
                            streamed.first_changes(), position.cursor.lsn))
      return StopAtGap(*gap, position);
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
  attempt_->reader.emplace(
      settings_, clock_, database_.stream(), keeper_,
      Relations(
          keeper_, pipeline_, [this] { return ActOnAudit(); }, &database_.rows()),
      journal_, status_, attempt_->session, attempt_->slot_position, attempt_->resumed_from);
  LogInfo("streaming from ", attempt_->session.checkpointer.stored().cursor.lsn.ToString(),
          " on slot ", settings_.database.slot_name);
  status_.Enter(ConnectorState::kStreaming);
}

absl::StatusOr<Feed::Pumped> WalFeed::Pump() {
  if (std::optional<WalReader>& reader = attempt_->reader) {
    RETURN_IF_ERROR(reader->Step());
    if (attempt_->session.checkpointer.stored().snapshot_is_due())
      return RestartSession("the backlog is delivered, and a snapshot is due");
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
  return attempt_->reader ? attempt_->session.window.Fail(AuditIfDue()) : absl::OkStatus();
}

// A change that is not published leaves no trace in the stream, so look before moving past it.
absl::Status WalFeed::BeforeStore(Position& position) {
  if (attempt_->connected) RETURN_IF_ERROR(AuditIfDue());
  return keeper_.Store(attempt_->session.checkpointer, position);
}

// An error means that no more positions may be stored.
absl::Status WalFeed::AuditIfDue() {
  const absl::StatusOr<bool> yields = leadership_.MustYield();
  if (yields.value_or(false)) return RestartSession("a relay with a newer config is waiting");
  const absl::StatusOr<bool> looked = yields.ok() ? keeper_.LookIfDue() : yields;
  if (!looked.ok()) {
    // The catalog stays as it was accepted, so the next session makes this audit instead.
    LoseDatabase(looked.status()).IgnoreError();
    return absl::OkStatus();
  }
  if (attempt_->reader && attempt_->reader->relations().MissedSchemaRename())
    return RestartSession("a schema was renamed");
  const absl::Status outcome = *looked ? ActOnAudit() : absl::OkStatus();
  if (Classify(outcome) != Fault::kRestart) return outcome;
  attempt_->session.window.Interrupt(outcome).IgnoreError();
  return absl::OkStatus();
}

// A new table needs a new session, whose start adds it to the publication and takes its snapshot.
absl::Status WalFeed::ActOnAudit() {
  const Position& stored = attempt_->session.checkpointer.stored();
  const Audit audit = keeper_.RunAudit(stored.cursor.lsn);
  if (audit.gap) return StopAtGap(*audit.gap, stored);
  keeper_.Accept(/*except=*/audit.late.oids);
  if (audit.late.empty() && audit.addable.empty()) return absl::OkStatus();
  return RestartSession("the table ", audit.late.empty() ? audit.addable : audit.late.names.front(),
                        " is new");
}

// By the time that a person runs `recover`, the publication may look sound again, and the tables
// may have other names. So the gap is noted, with all that has been learnt of them.
absl::Status WalFeed::StopAtGap(const Gap& gap, const Position& stored) {
  if (gap.kind == Gap::Kind::kRestore) {
    // Its WAL may have grown past the position by then.
    const absl::Status noted =
        journal_.Write(GapEntry({.generation = stored.generation, .cause = gap.cause}));
    if (!noted.ok()) return Outage(gap.cause, "; ", noted.message());
  }
  if (gap.kind != Gap::Kind::kLeftPublication) return gap.ToStatus();
  std::vector<JournalEntry> entries = keeper_.catalog().TakeChanges();
  entries.push_back(GapEntry({.generation = stored.generation,
                              .cause = gap.cause,
                              .binding = true,
                              .tables = gap.tables}));
  const absl::Status written = journal_.WriteAll(entries);
  if (written.ok()) return gap.ToStatus();
  return attempt_->session.window.Fail(Outage(gap.cause, "; ", written.message()));
}

void WalFeed::Confirmed(const Position& position) {
  last_stored_ = position;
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

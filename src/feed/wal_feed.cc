#include "walpost/feed/wal_feed.h"

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/feed/backfill_requests.h"
#include "walpost/feed/skip.h"
#include "walpost/feed/snapshot_plan.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

constexpr absl::Duration kListeningInterval = absl::Milliseconds(200);

std::vector<uint32_t> NewTablesOf(const Snapshots& snapshots) {
  std::vector<uint32_t> oids;
  for (const SnapshotJob& job : snapshots.jobs) {
    if (job.kind == SnapshotJob::Kind::kNewTable)
      absl::c_copy(job.TablesLeft(), std::back_inserter(oids));
  }
  return oids;
}

}  // namespace

absl::Status WalFeed::Start(Session& session) {
  attempt_ = std::make_unique<Attempt>(session);
  RETURN_IF_ERROR(database_.Connect());
  // The order makes the slot the lock: only its holder fences other producers, and the position is
  // read after the fence, when no earlier relay can still commit one.
  ASSIGN_OR_RETURN(attempt_->holds_slot, leadership_.TakeSlot(journal_));
  RETURN_IF_ERROR(
      session.window.Open(settings_.exactly_once ? Transactions::kUsed : Transactions::kNone));
  // It listens before it reads the requests that are there already.
  RETURN_IF_ERROR(database_.snapshots().WasCalled().status());
  ASSIGN_OR_RETURN(const StartupState state, ReadState());
  ASSIGN_OR_RETURN(Position position, Prepare(state));
  if (!attempt_->holds_slot) RETURN_IF_ERROR(CreateSlot(position));
  session.checkpointer.Resume(position);
  if (position != state.journal.position || leadership_.config().digest != state.config.digest)
    RETURN_IF_ERROR(session.checkpointer.Store(position));
  last_stored_ = session.checkpointer.stored();
  attempt_->connected = true;
  StartReading(state);
  return ActOnAudit();
}

absl::StatusOr<StartupState> WalFeed::ReadState() {
  RETURN_IF_ERROR(journal_.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(StartupState state,
                   ReadStartupState(settings_, clock_, database_, journal_, keeper_, last_stored_));
  RETURN_IF_ERROR(HonourPause(state.journal, status_));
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
  keeper_.Accept(/*except=*/audit.late.oids);
  keeper_.catalog().SetConfig(leadership_.config());
  if (!attempt_->holds_slot) return position;
  return PlanSnapshot(std::move(position), state, audit.late);
}

// For a slot that exists, and so has no snapshot of its own to offer.
Position WalFeed::PlanSnapshot(Position position, const StartupState& state, const TableSet& late) {
  using enum SnapshotJob::Kind;
  const std::optional<Position>& stored = state.journal.position;
  const bool is_first =
      position.generation == 1 || position.polled || !stored || !stored->cursor.lsn;
  SnapshotJob::Kind kind = !is_first                          ? kAfterGap
                           : position.snapshot_tables.empty() ? kFirst
                                                              : kNewTable;
  if (settings_.snapshot.mode == SnapshotMode::kAlways && !has_started_ &&
      !position.snapshots.HasJobOfAllTables()) {
    if (!position.snapshot_due || kind == kNewTable) kind = kAgain;
    position = SnapshotDue(std::move(position), {});
  }
  if (!position.snapshot_due) return position;
  SnapshotJob job = PlanDueSnapshot(settings_, keeper_.inventory(), position, kind);
  // These get a job of their own.
  std::erase_if(job.tables, [&](uint32_t oid) { return absl::c_linear_search(late.oids, oid); });
  return SnapshotPlanned(std::move(position), std::move(job));
}

absl::Status WalFeed::CreateSlot(Position& position) {
  // What a run without a slot has sent may have changed since.
  if (position.snapshots.HasOwedJob()) position = SnapshotDue(SnapshotWaived(position), {});
  // Stored first, so that a slot which is found later is known to be ours and its snapshot undone.
  RETURN_IF_ERROR(attempt_->session.checkpointer.Store(position));
  ASSIGN_OR_RETURN(const NewSlot slot, database_.slot().Create());
  LogInfo("created the replication slot ", position.slot, " at ", slot.start.ToString());
  attempt_->slot_position = slot.start;
  position = SlotCreated(std::move(position), slot.start, clock_.WallTimeUs());
  if (position.snapshot_due) {
    ASSIGN_OR_RETURN(const XidSnapshot moment, database_.snapshots().Anchor(slot.snapshot_name));
    // A table that was created while the slot was has rows that the stream lacks.
    RETURN_IF_ERROR(keeper_.Look());
    SnapshotJob job =
        PlanDueSnapshot(settings_, keeper_.inventory(), position, SnapshotJob::Kind::kFirst);
    job.boundary = moment.ToString();
    position = SnapshotPlanned(std::move(position), std::move(job));
  }
  RETURN_IF_ERROR(database_.stream().Start());
  // The slot was free until now. If it was moved on, the snapshot no longer meets the stream, and
  // the next session plans another.
  ASSIGN_OR_RETURN(const std::optional<Slot> taken, database_.slot().Find());
  if (taken && taken->confirmed <= slot.start) return absl::OkStatus();
  return Outage("something else has moved the new slot on");
}

void WalFeed::StartReading(const StartupState& state) {
  Attempt& attempt = *attempt_;
  const SnapshotContext context = {settings_, clock_,    database_,
                                   keeper_,   pipeline_, attempt.session};
  SnapshotQueue& snapshots = attempt.snapshots.emplace(context, status_);
  Notifier& notifier = attempt.notifier.emplace(context);
  if (settings_.signals.notifies()) snapshots.set_observer(&notifier);
  if (!has_started_ && !snapshots.state().HasOwedJob()) notifier.NoteSkipped();
  SignalHandler& signals = attempt.signals.emplace(context, snapshots, notifier, signal_channels_);
  snapshots.set_stream(&attempt.reader.emplace(
      settings_, clock_, database_.stream(), keeper_,
      Relations(
          keeper_, pipeline_, [this] { return ActOnAudit(); }, &database_.rows()),
      journal_, status_, attempt.session, snapshots, signals,
      [this](uint32_t oid, ChangePlace place) { return CheckFirstChange(oid, place); },
      attempt.slot_position, attempt.resumed_from));
  snapshots.Edit([&](Snapshots& jobs) { walpost::TakeRequests(state.journal.requests, jobs); });
  const std::optional<HeldEvent> held = FindHeldEvent(state.journal);
  attempt.held_at_row = held && !held->event.commit_lsn;
  if (std::exchange(has_started_, true) || state.never_sent.empty()) return;
  LogWarning(DescribeNeverSent(state.never_sent));
}

absl::StatusOr<Feed::Pumped> WalFeed::Pump() {
  Attempt& attempt = *attempt_;
  WalReader& reader = attempt.reader.value();
  while (attempt.has_unstored_job) {
    RETURN_IF_ERROR(reader.Checkpoint());
    RETURN_IF_ERROR(attempt.session.window.Interruption());
    RETURN_IF_ERROR(ActOnAudit());
  }
  if (std::exchange(attempt.held_at_row, false)) {
    RETURN_IF_ERROR(Reclassify(journal_.Write(HeldEntry({})), Fault::kOutage));
    status_.Pass(EventRef::InStream(reader.passed(), 0));
  }
  RETURN_IF_ERROR(TakeRequests());
  RETURN_IF_ERROR(attempt.notifier.value().Send());
  RETURN_IF_ERROR(attempt.signals.value().Poll(reader));
  ASSIGN_OR_RETURN(const SnapshotQueue::Turn turn, attempt.snapshots.value().Pump());
  ReportTurn(turn);
  RETURN_IF_ERROR(attempt.session.window.Interruption());
  RETURN_IF_ERROR(reader.Step(turn));
  return Pumped::kMore;
}

bool WalFeed::IsCheapToRestart() const { return !attempt_->snapshots.value().has_jobs(); }

void WalFeed::ReportTurn(SnapshotQueue::Turn turn) {
  const bool streams = turn != SnapshotQueue::Turn::kAhead;
  if (streams && !std::exchange(attempt_->has_streamed, true)) {
    LogInfo("streaming from ", attempt_->session.checkpointer.stored().cursor.lsn.ToString(),
            " on slot ", settings_.database.slot_name);
  }
  const ConnectorState state = streams ? ConnectorState::kStreaming : ConnectorState::kSnapshot;
  if (std::exchange(attempt_->state, state) != state) status_.Enter(state);
}

// The command calls again until it sees its request taken, so a reading that fails loses nothing.
absl::Status WalFeed::TakeRequests() {
  Attempt& attempt = *attempt_;
  if (clock_.Now() < attempt.next_listening) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool called, database_.snapshots().WasCalled());
  attempt.next_listening = clock_.Now() + kListeningInterval;
  if (!called) return absl::OkStatus();
  const absl::StatusOr<Journal> journal = ReadJournal(settings_, journal_);
  // Any role may call, and the stream waits while the topic is read.
  attempt.next_listening = clock_.Now() + 5 * kListeningInterval;
  if (!journal.ok()) return absl::OkStatus();
  if (journal->is_paused()) return RestartSession();
  attempt.snapshots.value().Edit(
      [&](Snapshots& jobs) { walpost::TakeRequests(journal->requests, jobs); });
  return attempt.reader.value().Checkpoint();
}

absl::Status WalFeed::CheckFirstChange(uint32_t relation_oid, ChangePlace place) {
  const Position& stored = attempt_->session.checkpointer.stored();
  const std::optional<Gap> gap = AuditLateTables(keeper_.catalog(), keeper_.inventory(),
                                                 NewTablesOf(attempt_->snapshots.value().state()),
                                                 relation_oid, place, stored.cursor.lsn);
  return gap ? StopAtGap(*gap, stored) : absl::OkStatus();
}

void WalFeed::NoteProgress(Snapshots& snapshots) {
  if (attempt_->snapshots) snapshots = attempt_->snapshots->state();
}

absl::Status WalFeed::OnHold(const HeldEvent& event) {
  attempt_->held_at_row = !event.event.commit_lsn;
  if (attempt_->snapshots) attempt_->snapshots->Suspend();
  return CheckpointBeforeEvent();
}

absl::Status WalFeed::Maintain() {
  if (!attempt_->connected) return absl::OkStatus();
  const absl::Status stream =
      CheckStream(database_.stream(), journal_, attempt_->session.checkpointer.stored());
  if (!stream.ok()) return LoseDatabase(stream);
  RETURN_IF_ERROR(attempt_->session.window.Fail(AuditIfDue()));
  if (!attempt_->held_at_row || !attempt_->connected) return absl::OkStatus();
  // The request or the signal may be to end the job that holds the stream. The next session reads
  // it.
  const bool is_signalled = attempt_->snapshots.value().runs_incremental_snapshot() &&
                            attempt_->signals.value().IsSignalWaiting();
  return is_signalled || database_.snapshots().WasCalled().value_or(false) ? RestartSession()
                                                                           : absl::OkStatus();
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
  return *looked ? ActOnAudit() : absl::OkStatus();
}

// A new table is added to the publication, and gets a job for the rows that it has already.
absl::Status WalFeed::ActOnAudit() {
  const Position& stored = attempt_->session.checkpointer.stored();
  Audit audit = keeper_.RunAudit(stored.cursor.lsn);
  if (!audit.gap && !audit.addable.empty()) {
    keeper_.Accept(/*except=*/audit.late.oids);
    RETURN_IF_ERROR(keeper_.PreparePublication());
    audit = keeper_.RunAudit(stored.cursor.lsn);
  }
  if (audit.gap) return StopAtGap(*audit.gap, stored);
  SnapshotQueue& snapshots = attempt_->snapshots.value();
  SnapshotJob job = {.kind = SnapshotJob::Kind::kNewTable, .tables = audit.late.oids};
  const std::vector<uint32_t> queued = NewTablesOf(snapshots.state());
  std::erase_if(job.tables, [&](uint32_t oid) { return absl::c_linear_search(queued, oid); });
  if (!job.tables.empty()) snapshots.Add(std::move(job));
  // The catalog is stored ahead of the position. If it counted a table as published before the
  // job for it is stored, a crash in between would forget that snapshot.
  std::vector<uint32_t> unstored = audit.late.oids;
  const std::vector<uint32_t> safe = NewTablesOf(stored.snapshots);
  std::erase_if(unstored, [&](uint32_t oid) { return absl::c_linear_search(safe, oid); });
  keeper_.Accept(/*except=*/unstored);
  attempt_->has_unstored_job = !unstored.empty();
  return absl::OkStatus();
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
  if (gap.kind != Gap::Kind::kLeftPublication) return WithTimes(gap, stored).ToStatus();
  std::vector<JournalEntry> entries = keeper_.catalog().TakeChanges();
  entries.push_back(GapEntry({.generation = stored.generation,
                              .cause = gap.cause,
                              .binding = true,
                              .tables = gap.tables}));
  const absl::Status written = journal_.WriteAll(entries);
  if (written.ok()) return WithTimes(gap, stored).ToStatus();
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

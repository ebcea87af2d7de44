#include "walpost/feed/wal_reader.h"

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "walpost/base/failpoint.h"
#include "walpost/base/log.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/feed/startup_state.h"

namespace walpost {
namespace {

// A transaction sent this long after its commit is part of a backlog: throughput then counts for
// more than latency.
constexpr int64_t kBehindUs = 50'000;
constexpr absl::Duration kBusyWait = absl::Milliseconds(10);
constexpr absl::Duration kIdleWait = absl::Milliseconds(200);
constexpr absl::Duration kHeartbeatRetry = absl::Seconds(1);

// The markers of a transaction are named apart from its changes, which count from 1.
constexpr uint64_t kCommitNumber = std::numeric_limits<int64_t>::max();
constexpr uint64_t kBeginNumber = kCommitNumber - 1;

absl::Status OutOfPlace(absl::string_view what, Lsn lsn) {
  return absl::DataLossError(
      absl::StrCat("malformed replication stream: ", what, " near ", lsn.ToString()));
}

}  // namespace

WalReader::WalReader(const Settings& settings, const Clock& clock, WalStream& stream,
                     CatalogKeeper& keeper, Relations relations, JournalStore& journal,
                     ConnectorStatus& status, Session& session, SnapshotQueue& snapshots,
                     SignalHandler& signals, FirstChange first_change, Lsn slot_position,
                     Lsn resumed_from)
    : settings_(settings),
      clock_(clock),
      stream_(stream),
      keeper_(keeper),
      journal_(journal),
      metrics_(status.event_metrics),
      window_(session.window),
      checkpointer_(session.checkpointer),
      dispatcher_(session.dispatcher),
      snapshots_(snapshots),
      signals_(signals),
      first_change_(std::move(first_change)),
      progress_(checkpointer_.stored().cursor, slot_position),
      relations_(std::move(relations)),
      provenance_{.previous_commit = resumed_from},
      // WalFeed has made sure that the slot of a server which does not report is no copy.
      decoding_(!stream.ReportsDecoding()) {}

absl::Status WalReader::Checkpoint() {
  RETURN_IF_ERROR(checkpointer_.Checkpoint(progress_.cursor()));
  Acknowledge();
  return absl::OkStatus();
}

// After a restart the slot may be behind the stored position. The WAL in between is kept until it
// has been read again and found to be the history that was delivered, or a restore would go
// unnoticed.
void WalReader::Acknowledge() {
  Lsn lsn = std::min(checkpointer_.stored().cursor.lsn, progress_.checked_through());
  if (const std::optional<Lsn> kept = snapshots_.KeptFrom()) lsn = std::min(lsn, *kept);
  if (IsPlanted(Failpoint::kEarlyAcknowledgement)) lsn = progress_.checked_through();
  if (lsn <= acknowledged_) return;
  stream_.Acknowledge(lsn);
  metrics_.Acknowledged(lsn);
  acknowledged_ = lsn;
}

absl::Status WalReader::Tick() {
  RETURN_IF_ERROR(checkpointer_.Tick(progress_.cursor(), /*caught_up=*/false));
  Acknowledge();
  return absl::OkStatus();
}

absl::Status WalReader::Step(SnapshotQueue::Turn turn) {
  if (turn == SnapshotQueue::Turn::kAhead) return Tick();
  provenance_.now_us = clock_.WallTimeUs();
  while (true) {
    const absl::StatusOr<std::optional<absl::string_view>> bytes = stream_.NextFrame();
    if (!bytes.ok())
      return NoteGap(journal_, checkpointer_.stored(), bytes.status(), /*unreadable=*/true);
    if (!bytes->has_value()) break;
    RETURN_IF_ERROR(decoder_.Decode(**bytes, frame_));
    if (!decoding_) [[unlikely]] {
      RETURN_IF_ERROR(AwaitDecoding());
    }
    RETURN_IF_ERROR(
        std::visit([this](const auto& message) { return Handle(message); }, frame_.message));
  }
  RETURN_IF_ERROR(SendHeartbeatIfDue());
  const bool caught_up =
      !behind_ && !progress_.in_transaction() && turn != SnapshotQueue::Turn::kBusy;
  RETURN_IF_ERROR(checkpointer_.Tick(progress_.cursor(), caught_up));
  Acknowledge();
  return Await(turn);
}

// Until the server can decode it sends only keepalives, which say how far it has skipped.
absl::Status WalReader::AwaitDecoding() {
  const std::optional<Lsn> from = stream_.DecodableFrom();
  decoding_ = from.has_value();
  return NoteGap(journal_, checkpointer_.stored(),
                 progress_.LeftOutBefore(from.value_or(frame_.lsn)),
                 /*unreadable=*/true);
}

absl::Status WalReader::Await(SnapshotQueue::Turn turn) {
  if (turn == SnapshotQueue::Turn::kBusy)
    return stream_.Receive(absl::ZeroDuration(), /*coalesce=*/false).status();
  ASSIGN_OR_RETURN(bool busy, stream_.Receive(absl::ZeroDuration(), /*coalesce=*/behind_));
  if (!busy && !behind_ && !progress_.in_transaction()) {
    ASSIGN_OR_RETURN(busy, window_.FlushIfCaughtUp());
  }
  if (busy) return absl::OkStatus();
  const bool idle = window_.idle() && turn == SnapshotQueue::Turn::kIdle;
  ASSIGN_OR_RETURN(busy, stream_.Receive(idle ? kIdleWait : kBusyWait, /*coalesce=*/false));
  if (!busy && !progress_.in_transaction()) behind_ = false;
  return absl::OkStatus();
}

absl::Status WalReader::SendHeartbeatIfDue() {
  const absl::Duration interval = settings_.heartbeat_interval;
  if (interval <= absl::ZeroDuration() || clock_.Now() < next_heartbeat_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool sent, dispatcher_.SendHeartbeat(provenance_));
  next_heartbeat_ = clock_.Now() + (sent ? interval : std::min(interval, kHeartbeatRetry));
  return absl::OkStatus();
}

absl::Status WalReader::Handle(const pgoutput::Keepalive& keepalive) {
  RETURN_IF_ERROR(Check(progress_.Pass(frame_.lsn)));
  if (keepalive.reply_requested) stream_.Reply(frame_.lsn);
  return absl::OkStatus();
}

absl::Status WalReader::Handle(const pgoutput::Begin& begin) {
  if (progress_.in_transaction())
    return OutOfPlace("a transaction begins inside another", frame_.lsn);
  progress_.Begin({begin.commit_lsn, begin.xid, begin.commit_time_us});
  behind_ = frame_.send_time_us - begin.commit_time_us > kBehindUs;
  begin_lsn_ = frame_.lsn;
  provenance_.xid = begin.xid;
  provenance_.commit_time_us = begin.commit_time_us;
  provenance_.origin = {};
  provenance_.origin_lsn = {};
  return absl::OkStatus();
}

absl::Status WalReader::Handle(const pgoutput::Commit& commit) {
  if (!progress_.in_transaction() || commit.commit_lsn != progress_.change().commit_lsn ||
      commit.end_lsn <= commit.commit_lsn) {
    return OutOfPlace("a commit that matches no transaction", frame_.lsn);
  }
  if (progress_.changes_seen() > 0 && !progress_.transaction_is_repeated()) {
    provenance_.lsn = commit.end_lsn;
    RETURN_IF_ERROR(
        dispatcher_.Deliver({Event::Kind::kCommit,
                             EventRef::InStream(commit.commit_lsn, kCommitNumber), &provenance_}));
  }
  provenance_.previous_commit = commit.end_lsn;
  return Check(progress_.Commit(commit.end_lsn));
}

absl::Status WalReader::Handle(const pgoutput::Origin& origin) {
  // The WAL sender gives a BEGIN no position if an origin follows, though bulk reading does.
  begin_lsn_ = {};
  origin_ = std::string(origin.name);
  provenance_.origin = origin_;
  provenance_.origin_lsn = origin.lsn;
  return absl::OkStatus();
}

absl::Status WalReader::Handle(const pgoutput::Relation& relation) {
  relations_.Announce(relation);
  return absl::OkStatus();
}

absl::Status WalReader::Handle(const pgoutput::TypeName& /*type*/) { return absl::OkStatus(); }

absl::Status WalReader::Handle(const pgoutput::Row& row) {
  return HandleChange(row.relation_oid, row.change, [&](ChangePlace place) {
    return relations_.Find(row.relation_oid, row.change, place);
  });
}

absl::Status WalReader::Handle(const pgoutput::Truncate& truncate) {
  const std::span<const uint32_t> oids = truncate.relation_oids;
  for (size_t i = 0; i < oids.size(); ++i) {
    const auto find = [&](ChangePlace place) {
      return settings_.skipped.truncates ? Relations::Found{}
                                         : relations_.FindTruncated(oids, i, place);
    };
    RETURN_IF_ERROR(HandleChange(oids[i], {.operation = Operation::kTruncate}, find));
  }
  return absl::OkStatus();
}

absl::Status WalReader::Handle(const LogicalMessage& message) {
  if (message.transactional) {
    RETURN_IF_ERROR(NextChange());
    if (snapshots_.has_jobs() && progress_.change_is_new())
      RETURN_IF_ERROR(snapshots_.BeforeMessage(provenance_.xid));
    return Deliver({.kind = Event::Kind::kMessage,
                    .ref = progress_.change(),
                    .provenance = &provenance_,
                    .message = &message});
  }
  if (progress_.in_transaction())
    return OutOfPlace("a lone message inside a transaction", frame_.lsn);
  const EventRef ref = EventRef::InStream(frame_.lsn, 0);
  provenance_.previous_commit = frame_.lsn;  // It counts as its own commit.
  if (!progress_.cursor().HasPassed(ref)) {
    const Provenance provenance = {.lsn = frame_.lsn,
                                   .previous_commit = provenance_.previous_commit,
                                   .commit_time_us = provenance_.now_us,
                                   .now_us = provenance_.now_us};
    RETURN_IF_ERROR(dispatcher_.Deliver({.kind = Event::Kind::kMessage,
                                         .ref = ref,
                                         .provenance = &provenance,
                                         .message = &message}));
  }
  return Check(progress_.Pass(frame_.lsn));
}

absl::Status WalReader::HandleChange(
    uint32_t relation_oid, const Change& change,
    absl::FunctionRef<absl::StatusOr<Relations::Found>(ChangePlace)> find) {
  RETURN_IF_ERROR(NextChange());
  // The catalog has forgotten what only delivered transactions needed, so they are not judged
  // again.
  if (progress_.transaction_is_repeated()) {
    const pgoutput::Relation* relation = relations_.Announced(relation_oid);
    if (snapshots_.has_jobs() && relation != nullptr)
      snapshots_.streamed().NoteRepeated(*relation, change, {progress_.change(), provenance_.xid});
    return absl::OkStatus();
  }
  while (true) {
    ASSIGN_OR_RETURN(const Relations::Found found, find({progress_.change(), provenance_.xid}));
    if (const Relations::Bound* bound = found.bound) [[likely]] {
      if (snapshots_.has_jobs()) [[unlikely]] {
        ASSIGN_OR_RETURN(const bool is_unsent, TellSnapshots(relation_oid, *bound, change));
        if (!is_unsent) {
          progress_.ChangeDone();
          return absl::OkStatus();
        }
      }
      const Event event = {Event::Kind::kChange, progress_.change(), &provenance_,
                           &bound->table,        bound->plan.get(),  &change};
      return bound->plan->carries_signals ? DeliverSignal(event) : Deliver(event);
    }
    if (!progress_.change_is_new()) return absl::OkStatus();
    // Nobody is asked about a change that would yield no record whatever the answer.
    const char operation = "rcudt"[static_cast<int>(change.operation)];
    if (found.question == nullptr ||
        !absl::StrContains(NeededOperations(settings_, keeper_.only_inserts_needed()), operation)) {
      progress_.ChangeDone();
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Ask(relation_oid, Question(*found.question)));
  }
}

// False if a snapshot has sent the change's row in its place.
absl::StatusOr<bool> WalReader::TellSnapshots(uint32_t relation_oid, const Relations::Bound& bound,
                                              const Change& change) {
  if (changed_.insert(relation_oid).second)
    RETURN_IF_ERROR(first_change_(relation_oid, {progress_.change(), provenance_.xid}));
  snapshots_.streamed().Note(bound.table.oid, *relations_.Announced(relation_oid), change,
                             provenance_.xid);
  if (!progress_.change_is_new()) return true;
  return snapshots_.BeforeChange(bound.table, bound.plan->is_outbox, change, provenance_.xid);
}

// Holds until a person has answered with `walpost decide`, and notes the answer in the catalog.
absl::Status WalReader::Ask(uint32_t relation_oid, const Question& question) {
  const TableName table = relations_.NameOf(relation_oid);
  HeldEvent held = {.event = progress_.change(),
                    .id = progress_.change().ToString(),
                    .table = table.QualifiedName()};
  for (const Question::Choice& choice : question.choices)
    held.choices.push_back(choice.name.QualifiedName());
  const std::string command = "`walpost decide CONNECTOR --table " + ShellWord(held.table);
  held.cause = absl::StrCat(AsProse(question.text), ". Either send these changes with ", command,
                            " --send-as ", ShellWord(held.choices.front()), "`, or pass them with ",
                            command, " --leave-out`");
  return dispatcher_.HoldForAnswer(held, [&](const Journal& journal) {
    const HeldEvent* consent = journal.FindConsent(held);
    if (consent == nullptr) return false;
    TableAnswer answer = {question.id};
    for (const Question::Choice& choice : question.choices) {
      if (choice.name.QualifiedName() == consent->send_as) answer.send_as = choice.oid;
    }
    LogInfo("as decided, these changes of ", held.table, " are ",
            answer.send_as != 0 ? "sent as " + consent->send_as : "left out");
    keeper_.catalog().NoteAnswer(question.about, table, std::move(answer));
    return true;
  });
}

absl::Status WalReader::NextChange() {
  if (!progress_.in_transaction())
    return OutOfPlace("a change outside any transaction", frame_.lsn);
  RETURN_IF_ERROR(Check(progress_.NextChange()));
  if (progress_.changes_seen() == 1 && !progress_.transaction_is_repeated()) {
    provenance_.lsn = begin_lsn_;
    const Event begin = {Event::Kind::kBegin,
                         EventRef::InStream(progress_.change().commit_lsn, kBeginNumber),
                         &provenance_};
    if (progress_.is_unseen()) {
      RETURN_IF_ERROR(dispatcher_.Deliver(begin));
      progress_.BeginDone();
    } else {
      dispatcher_.Repeat(begin);
    }
  }
  provenance_.lsn = frame_.lsn;
  return absl::OkStatus();
}

absl::Status WalReader::Deliver(const Event& event) {
  if (progress_.change_is_new()) [[likely]] {
    RETURN_IF_ERROR(dispatcher_.Deliver(event));
    progress_.ChangeDone();
  } else if (!progress_.transaction_is_repeated()) {
    dispatcher_.Repeat(event);
  }
  return absl::OkStatus();
}

absl::Status WalReader::DeliverSignal(const Event& event) {
  if (!progress_.change_is_new() || event.change->operation != Operation::kInsert)
    return Deliver(event);
  ASSIGN_OR_RETURN(const std::optional<SignalHandler::Received> received,
                   signals_.ReadRow(*event.table, event.change->after));
  RETURN_IF_ERROR(Deliver(event));
  return received ? signals_.ActOnRow(*received) : absl::OkStatus();
}

absl::Status WalReader::Check(const absl::Status& history) {
  return history.ok() ? history
                      : NoteGap(journal_, checkpointer_.stored(), history, /*unreadable=*/false);
}

}  // namespace walpost

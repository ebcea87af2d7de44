#include "walpost/relay/streamer.h"

#include <algorithm>
#include <limits>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/relay/survey.h"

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

Streamer::Streamer(const Parts& parts, Courier& courier, Refusals& refusals, Lsn slot_position,
                   Lsn resumed_from)
    : parts_(parts),
      courier_(courier),
      progress_(courier.stored().cursor, slot_position),
      dispatcher_(parts, courier, refusals, &progress_),
      relations_(parts),
      provenance_{.previous_commit = resumed_from} {}

absl::Status Streamer::Run() {
  LogInfo("streaming from ", progress_.cursor().lsn.ToString(), " on slot ",
          parts_.settings.database.slot_name);
  parts_.connector_status.Enter(Phase::kStreaming);
  absl::Status cause;
  while (cause.ok()) cause = Step();
  if (courier_.broken()) return cause;
  if (absl::IsDataLoss(cause)) {
    courier_.Drain().IgnoreError();
    return cause;
  }
  if (absl::IsUnavailable(cause)) cause = courier_.LoseSource(cause);
  RETURN_IF_ERROR(courier_.Checkpoint(progress_));
  return cause;
}

absl::Status Streamer::Step() {
  RETURN_IF_ERROR(courier_.Interruption());
  provenance_.now_us = parts_.clock.WallTimeUs();
  while (true) {
    const absl::StatusOr<std::optional<absl::string_view>> bytes = parts_.source.NextFrame();
    if (!bytes.ok()) return NoteGap(parts_, courier_.stored(), bytes.status(), /*unreadable=*/true);
    if (!bytes->has_value()) break;
    RETURN_IF_ERROR(decoder_.Decode(**bytes, frame_));
    if (!decoding_) [[unlikely]] {
      RETURN_IF_ERROR(AwaitDecoding());
    }
    RETURN_IF_ERROR(
        std::visit([this](const auto& message) { return Handle(message); }, frame_.message));
  }
  RETURN_IF_ERROR(Beat());
  RETURN_IF_ERROR(courier_.Tick(progress_, !behind_ && !progress_.in_transaction()));
  return Await();
}

// Until the server can decode it sends only keepalives, which say how far it has skipped.
absl::Status Streamer::AwaitDecoding() {
  const std::optional<Lsn> from = parts_.source.DecodableFrom();
  decoding_ = from.has_value();
  return NoteGap(parts_, courier_.stored(), progress_.LeftOutBefore(from.value_or(frame_.lsn)),
                 /*unreadable=*/true);
}

absl::Status Streamer::Await() {
  ASSIGN_OR_RETURN(bool busy, parts_.source.Receive(absl::ZeroDuration(), /*coalesce=*/behind_));
  if (!busy && !behind_ && !progress_.in_transaction()) {
    ASSIGN_OR_RETURN(busy, courier_.Hurry());
  }
  if (busy) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      busy, parts_.source.Receive(courier_.idle() ? kIdleWait : kBusyWait, /*coalesce=*/false));
  if (!busy && !progress_.in_transaction()) behind_ = false;
  return absl::OkStatus();
}

absl::Status Streamer::Beat() {
  const absl::Duration interval = parts_.settings.heartbeat_interval;
  if (interval <= absl::ZeroDuration() || parts_.clock.Now() < next_heartbeat_)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool sent, dispatcher_.SendHeartbeat(provenance_));
  next_heartbeat_ = parts_.clock.Now() + (sent ? interval : std::min(interval, kHeartbeatRetry));
  return absl::OkStatus();
}

absl::Status Streamer::Handle(const pgoutput::Keepalive& keepalive) {
  RETURN_IF_ERROR(Check(progress_.Pass(frame_.lsn)));
  if (keepalive.reply_requested) parts_.source.Reply(frame_.lsn);
  return absl::OkStatus();
}

absl::Status Streamer::Handle(const pgoutput::Begin& begin) {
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

absl::Status Streamer::Handle(const pgoutput::Commit& commit) {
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

absl::Status Streamer::Handle(const pgoutput::Origin& origin) {
  origin_ = std::string(origin.name);
  provenance_.origin = origin_;
  provenance_.origin_lsn = origin.lsn;
  return absl::OkStatus();
}

absl::Status Streamer::Handle(const pgoutput::Relation& relation) {
  relations_.Announce(relation);
  return absl::OkStatus();
}

absl::Status Streamer::Handle(const pgoutput::TypeName& /*type*/) { return absl::OkStatus(); }

absl::Status Streamer::Handle(const pgoutput::Row& row) {
  return HandleChange(row.relation_oid, row.change);
}

absl::Status Streamer::Handle(const pgoutput::Truncate& truncate) {
  for (const uint32_t oid : truncate.relation_oids)
    RETURN_IF_ERROR(HandleChange(oid, {.operation = Operation::kTruncate}));
  return absl::OkStatus();
}

absl::Status Streamer::Handle(const LogicalMessage& message) {
  if (message.transactional) {
    RETURN_IF_ERROR(NextChange());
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

absl::Status Streamer::HandleChange(uint32_t relation_oid, const Change& change) {
  ASSIGN_OR_RETURN(const Relations::Bound* bound, relations_.Find(relation_oid, change));
  RETURN_IF_ERROR(NextChange());
  if (bound != nullptr) {
    return Deliver({Event::Kind::kChange, progress_.change(), &provenance_, &bound->table,
                    bound->plan.get(), &change});
  }
  if (progress_.change_is_new()) progress_.ChangeDone();
  return absl::OkStatus();
}

absl::Status Streamer::NextChange() {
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

absl::Status Streamer::Deliver(const Event& event) {
  if (progress_.change_is_new()) [[likely]] {
    RETURN_IF_ERROR(dispatcher_.Deliver(event));
    progress_.ChangeDone();
  } else if (!progress_.transaction_is_repeated()) {
    dispatcher_.Repeat(event);
  }
  return absl::OkStatus();
}

absl::Status Streamer::Check(const absl::Status& history) {
  return history.ok() ? history : NoteGap(parts_, courier_.stored(), history, /*unreadable=*/false);
}

}  // namespace walpost

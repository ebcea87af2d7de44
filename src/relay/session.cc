#include "walpost/relay/session.h"

#include <algorithm>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/relay/snapshotter.h"
#include "walpost/relay/streamer.h"

namespace walpost {
namespace {

constexpr absl::Duration kStandbyPoll = absl::Milliseconds(200);
// Our own last connection may hold the slot for a moment; that is not worth a line in the log.
constexpr absl::Duration kStandbyAfter = absl::Milliseconds(500);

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

Session::~Session() {
  carryover_.refusals.Suspect(courier_.refusals());
  snapshot_.reset();
  parts_.source.Disconnect();
  parts_.sink.Close();
}

absl::Status Session::Run() {
  RETURN_IF_ERROR(parts_.source.Connect());
  if (parts_.settings.snapshot.mode == SnapshotMode::kInitialOnly) return RunSnapshotOnly();
  // The order makes the slot the lock: only its holder fences other producers, and the position is
  // read after the fence.
  RETURN_IF_ERROR(TakeSlot());
  RETURN_IF_ERROR(parts_.sink.Open(&courier_, carryover_.snapshot_next));
  ASSIGN_OR_RETURN(const StartupState survey, Locate());
  ASSIGN_OR_RETURN(Position position, Prepare(survey));
  if (parts_.settings.exactly_once && position.snapshot_pending != carryover_.snapshot_next) {
    carryover_.snapshot_next = position.snapshot_pending;
    RETURN_IF_ERROR(courier_.Store(position));
    return absl::AbortedError("");
  }
  if (!holds_slot_) RETURN_IF_ERROR(CreateSlot(position));
  courier_.Resume(position);
  if (position != survey.journal.position) RETURN_IF_ERROR(courier_.Store(position));
  courier_.Watch();
  if (position.snapshot_pending) {
    RETURN_IF_ERROR(TakeSnapshot(position));
    // A producer with the usual transaction timeout takes over.
    if (std::exchange(carryover_.snapshot_next, false)) return absl::AbortedError("");
  }
  const absl::Status cause =
      Streamer(parts_, courier_, carryover_.refusals, slot_position_, survey.position.cursor.lsn)
          .Run();
  carryover_.streamed = courier_.stored().cursor != position.cursor;
  if (courier_.broken() || absl::IsDataLoss(cause)) return cause;
  parts_.source.FinishStream();
  if (absl::IsCancelled(cause)) RETURN_IF_ERROR(Stop());
  return cause;
}

absl::Status Session::TakeSlot() {
  absl::Time announce_at = parts_.clock.Now() + kStandbyAfter;
  while (!parts_.clock.stop_requested()) {
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, parts_.source.FindSlot());
    if (announce_at == absl::InfiniteFuture() && (!slot || slot->holder_pid == 0))
      parts_.connector_status.Enter(Phase::kStarting);
    if (!slot || !slot->invalidation.empty()) return absl::OkStatus();
    if (slot->holder_pid == 0) {
      RETURN_IF_ERROR(parts_.source.StartStream());
      holds_slot_ = true;
      return absl::OkStatus();
    }
    if (parts_.clock.Now() >= announce_at) {
      LogInfo("waiting as a standby: the slot ", parts_.settings.database.slot_name,
              " is in use by server process ", slot->holder_pid);
      announce_at = absl::InfiniteFuture();
      parts_.connector_status.Enter(Phase::kStandby);
    }
    parts_.clock.Sleep(announce_at == absl::InfiniteFuture() ? kStandbyPoll : kStandbyPoll / 10);
  }
  return absl::CancelledError("stop requested");
}

absl::StatusOr<StartupState> Session::Locate() {
  RETURN_IF_ERROR(parts_.sink.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(StartupState survey, ReadStartupState(parts_));
  const bool usable = survey.slot && survey.slot->invalidation.empty();
  if (usable && !holds_slot_) return absl::AlreadyExistsError("another relay has created the slot");
  if (survey.gap) return survey.gap->ToStatus();
  if (usable) RETURN_IF_ERROR(CheckStream(parts_, survey.position));
  if (holds_slot_ && !usable) return absl::UnavailableError("the slot has just been dropped");
  if (survey.slot) slot_position_ = survey.slot->confirmed;
  if (survey.start == StartupState::Start::kTakeover) {
    LogInfo("taking over the slot ", survey.position.slot, " at ",
            survey.position.cursor.lsn.ToString());
  }
  return survey;
}

absl::StatusOr<Position> Session::Prepare(const StartupState& survey) {
  const Settings& settings = parts_.settings;
  ASSIGN_OR_RETURN(const Publication publication,
                   parts_.source.PreparePublication(parts_.pipeline.NeedsOnlyInserts()));
  Position position = survey.position;
  Adopt(parts_, survey.server, publication, position);
  const PublicationMode mode = settings.database.publication_mode;
  if (position.cursor.lsn &&
      (mode == PublicationMode::kUnset || mode == PublicationMode::kFiltered) &&
      (!position.snapshot_pending || !position.snapshot_tables.empty())) {
    for (std::string& name :
         FindLateTables(survey.position.publication, position.publication, publication)) {
      position.snapshot_pending = true;
      position.snapshot_tables.push_back(std::move(name));
    }
  }
  const bool covers_all = position.snapshot_pending && position.snapshot_tables.empty();
  if (settings.snapshot.mode == SnapshotMode::kAlways && !carryover_.snapshot_taken &&
      !covers_all) {
    position.snapshot_pending = true;
    position.snapshot_tables.clear();
  }
  return position;
}

absl::Status Session::CreateSlot(Position& position) {
  // Stored first, so that a slot which is found later is known to be ours and its snapshot undone.
  RETURN_IF_ERROR(courier_.Store(position));
  ASSIGN_OR_RETURN(const NewSlot slot, parts_.source.CreateSlot());
  LogInfo("created the replication slot ", position.slot, " at ", slot.start.ToString());
  slot_position_ = slot.start;
  position.cursor = Cursor::At(slot.start);
  if (position.snapshot_pending) {
    ASSIGN_OR_RETURN(snapshot_, parts_.source.OpenSnapshot(slot.snapshot_name,
                                                           {.only_pending = position.polled}));
  } else {
    position.unsent_until_us = parts_.clock.WallTimeUs();
  }
  return parts_.source.StartStream();
}

absl::Status Session::TakeSnapshot(const Position& position) {
  StreamedRows streamed;
  if (!snapshot_) {
    LogInfo("a snapshot is due; reading ahead for the rows that the stream will deliver itself");
    ASSIGN_OR_RETURN(snapshot_,
                     parts_.source.OpenSnapshot("", {position.snapshot_tables, position.polled}));
    ASSIGN_OR_RETURN(const Lsn until, parts_.source.MarkWal());
    absl::StatusOr<StreamedRows> collected =
        StreamedRows::Collect(parts_, position.cursor.lsn, until);
    if (absl::IsDataLoss(collected.status()))
      return NoteGap(parts_, position, collected.status(), /*unreadable=*/true);
    ASSIGN_OR_RETURN(streamed, std::move(collected));
    RETURN_IF_ERROR(parts_.source.StartStream());
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, parts_.source.FindSlot());
    if (!slot || slot->confirmed != slot_position_) return absl::AbortedError("the slot has moved");
  }
  const absl::Status status = SendSnapshot(parts_, courier_, carryover_.refusals, *snapshot_,
                                           position.cursor.lsn, std::move(streamed));
  snapshot_.reset();
  if (absl::IsCancelled(status))
    LogWarning("the snapshot is unfinished; the next run starts it again");
  carryover_.snapshot_taken |= status.ok();
  return status;
}

absl::Status Session::RunSnapshotOnly() {
  RETURN_IF_ERROR(parts_.sink.Open(&courier_, /*for_snapshot=*/true));
  RETURN_IF_ERROR(parts_.sink.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(parts_.settings, parts_.sink));
  ASSIGN_OR_RETURN(const Server server, parts_.source.Identify());
  if (journal.position && !journal.position->retired) {
    if (const std::optional<Gap> gap = FindServerGap(*journal.position, server))
      return gap->ToStatus();
    if (!journal.position->snapshot_pending) {
      LogInfo("snapshot.mode is initial_only and the snapshot was taken before; nothing to do");
      return absl::OkStatus();
    }
  }
  Position position = {.generation = journal.position ? journal.position->generation + 1 : 1};
  if (journal.position && !journal.position->retired) position = *journal.position;
  if (!position.cursor.lsn) Adopt(parts_, server, Publication{}, position);
  courier_.Resume(position);
  ASSIGN_OR_RETURN(snapshot_, parts_.source.OpenSnapshot("", {}));
  return SendSnapshot(parts_, courier_, carryover_.refusals, *snapshot_, server.wal_end,
                      StreamedRows());
}

absl::Status Session::Stop() {
  Position position = courier_.stored();
  LogInfo("all events before ", position.cursor.lsn.ToString(), " are delivered");
  if (!parts_.settings.database.drop_slot_on_stop || !parts_.clock.stop_is_for_good())
    return absl::OkStatus();
  courier_.Unwatch();
  position.retired = true;
  RETURN_IF_ERROR(courier_.Store(position));
  RETURN_IF_ERROR(parts_.source.DropSlot());
  LogWarning("dropped the slot ", position.slot,
             ", as slot.drop.on.stop asks; nothing keeps the events committed from now on");
  return absl::OkStatus();
}

}  // namespace walpost

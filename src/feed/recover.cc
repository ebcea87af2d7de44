#include "walpost/feed/recover.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

// Whether the slot cannot be read on, as through WAL in which its publication is missing.
bool NeedsNewSlot(const StartupState& state, const Gap& gap) {
  return !IsUsable(state.slot) || gap.kind == Gap::Kind::kSlotUnreadable || !state.has_publication;
}

// Those of the gap. If that has all, or there is none, the config may choose. Empty means all.
TableSet TablesToSend(const StartupState& state, const TableSet& of_gap) {
  return of_gap.empty() ? state.chosen_for_snapshot.value_or(TableSet()) : of_gap;
}

// Where the stream goes on without a snapshot, in words.
std::string DescribeResumption(const StartupState& state, const Gap& gap) {
  if (!state.slot || !IsUsable(state.slot)) return "create a new slot and stream from now on";
  if (NeedsNewSlot(state, gap))
    return "replace the slot, giving up all that it holds, and stream from now on";
  if (gap.kind == Gap::Kind::kLeftPublication || gap.kind == Gap::Kind::kOtherPublication)
    return "add the tables to the publication again, if the config allows, and stream on";
  return absl::StrCat("stream from the slot's position ", state.slot->confirmed.ToString());
}

absl::StatusOr<Cursor> RepairSlot(ReplicationSlot& slot, const StartupState& state, const Gap& gap,
                                  Remedy remedy) {
  if (!state.slot || NeedsNewSlot(state, gap)) {
    if (state.slot) RETURN_IF_ERROR(slot.Drop());
    ASSIGN_OR_RETURN(const NewSlot created, slot.Create());
    return Cursor::At(created.start);
  }
  if (remedy == Remedy::kResumeAtFork)
    return Cursor::At(std::min(gap.fork, state.position.cursor.lsn));
  if (gap.kind == Gap::Kind::kLeftPublication) return state.position.cursor;
  return Cursor::At(state.slot->confirmed);
}

}  // namespace

std::optional<Gap> OpenGap(const StartupState& state) {
  const std::optional<GapNote>& note = state.journal.gap;
  if (state.gap) return WithTimes(*state.gap, state.position);
  if (!note || note->generation != state.position.generation) return std::nullopt;
  return WithTimes(GapOf(*note, state.position), state.position);
}

std::vector<RemedyOffer> OfferRemedies(const StartupState& state) {
  const std::optional<Gap> gap = OpenGap(state);
  const TableSet tables = TablesToSend(state, gap ? gap->tables : TableSet());
  const std::string snapshot = absl::StrCat(
      "send every row that is in ",
      tables.empty() ? "the tables" : absl::StrJoin(tables.names, ", "),
      " again. Consumers see repeats, and events whose rows were deleted stay missing");
  if (!gap) {
    if (state.start == StartupState::Start::kFresh) return {};
    return {{Remedy::kSnapshot, snapshot}};
  }
  const std::string resumption = DescribeResumption(state, *gap);
  std::vector<RemedyOffer> offers = {
      {Remedy::kSnapshot, absl::StrCat(snapshot, ". Then ", resumption)}};
  if (gap->kind == Gap::Kind::kFork && state.slot && !NeedsNewSlot(state, *gap) &&
      state.slot->confirmed <= gap->fork && state.slot->confirmed <= state.position.cursor.lsn) {
    offers.push_back(
        {Remedy::kResumeAtFork, absl::StrCat("stream from ", gap->fork.ToString(),
                                             ". Every event of the new timeline arrives; those "
                                             "that the database lost stay in Kafka")});
  }
  offers.push_back(
      {Remedy::kAcceptGap, absl::StrCat(resumption, ". Events in the gap are never sent")});
  return offers;
}

absl::StatusOr<Position> Recover(const Settings& settings, const Clock& clock, Database& database,
                                 JournalStore& journal, CatalogKeeper& keeper,
                                 const StartupState& state, Remedy remedy) {
  if (absl::c_none_of(OfferRemedies(state),
                      [&](const RemedyOffer& offer) { return offer.remedy == remedy; })) {
    return absl::FailedPreconditionError(
        "that choice does not apply here; `walpost recover` shows those that do");
  }
  if (state.slot && state.slot->holder_pid != 0) {
    return absl::FailedPreconditionError(absl::StrCat("the slot is in use by server process ",
                                                      state.slot->holder_pid,
                                                      "; stop the relay and its standbys first"));
  }
  if (remedy == Remedy::kSnapshot && state.chosen_for_snapshot &&
      state.chosen_for_snapshot->empty()) {
    return absl::InvalidArgumentError(
        "`snapshot.include.collection.list` matches no captured table, so nothing would be sent");
  }
  // Before anything changes in the database, make sure that the result can be stored.
  RETURN_IF_ERROR(journal.Ensure(OwnTopic::kPosition).status());
  RETURN_IF_ERROR(keeper.PreparePublication());
  const std::optional<Gap> gap = OpenGap(state);
  Cursor cursor = state.position.cursor;
  if (gap) {
    ASSIGN_OR_RETURN(cursor, RepairSlot(database.slot(), state, *gap, remedy));
  }
  Position position =
      OnServer(Restarted(state.position, cursor), state.server, settings.database.slot_name);
  // The catalog is accepted below as it is now, so whatever else the audit finds must be settled
  // too.
  const Audit audit = keeper.RunAudit(cursor.lsn);
  TableSet tables = gap ? gap->tables : TableSet();
  if (audit.gap && !tables.empty()) tables.Add(audit.gap->tables);
  if (audit.gap && audit.gap->tables.empty()) tables = {};
  const bool leaves_tables_out =
      gap && remedy == Remedy::kSnapshot && tables.empty() && state.chosen_for_snapshot;
  tables = TablesToSend(state, tables);
  if (state.start != StartupState::Start::kResume ||
      (remedy == Remedy::kSnapshot && tables.empty()))
    position = SnapshotWaived(std::move(position));
  if (remedy == Remedy::kSnapshot) position = SnapshotDue(std::move(position), tables);
  if (!audit.late.empty()) position = SnapshotDue(std::move(position), audit.late);
  if (remedy == Remedy::kAcceptGap || leaves_tables_out)
    position = GapAccepted(std::move(position), clock.WallTimeUs());
  keeper.Accept();
  // Here the position goes first. After a crash in between, the old catalog shows the gap again.
  std::vector<JournalEntry> entries = keeper.catalog().TakeChanges();
  position = WithCatalog(std::move(position), keeper.catalog().digest());
  entries.insert(entries.begin(), PositionEntry(position));
  RETURN_IF_ERROR(journal.WriteAll(entries));
  return position;
}

}  // namespace walpost

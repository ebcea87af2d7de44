#include "walpost/feed/recover.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

// Whether the slot cannot be read on, as through WAL in which its publication is missing.
bool SlotMustGo(const StartupState& state, const Gap& gap) {
  return gap.kind == Gap::Kind::kSlotUnreadable || state.publication.oid == 0;
}

// Where the stream goes on without a snapshot, in words.
std::string DescribeResumption(const StartupState& state, const Gap& gap) {
  if (!state.slot || !IsUsable(state.slot)) return "create a new slot and stream from now on";
  if (SlotMustGo(state, gap))
    return "replace the slot, giving up all that it holds, and stream from now on";
  if (gap.kind == Gap::Kind::kLeftPublication)
    return "add the tables to the publication again, if the config allows, and stream on";
  return absl::StrCat("stream from the slot's position ", state.slot->confirmed.ToString());
}

absl::StatusOr<Cursor> RepairSlot(ReplicationSlot& slots, const StartupState& state, const Gap& gap,
                                  Remedy remedy) {
  if (!state.slot || !IsUsable(state.slot) || SlotMustGo(state, gap)) {
    if (state.slot) RETURN_IF_ERROR(slots.Drop());
    ASSIGN_OR_RETURN(const NewSlot slot, slots.Create());
    return Cursor::At(slot.start);
  }
  if (remedy == Remedy::kResumeAtFork)
    return Cursor::At(std::min(gap.fork, state.position.cursor.lsn));
  if (gap.kind == Gap::Kind::kLeftPublication &&
      state.publication.name == state.position.publication.name)
    return state.position.cursor;
  return Cursor::At(state.slot->confirmed);
}

}  // namespace

std::optional<Gap> OpenGap(const StartupState& state) {
  const std::optional<GapNote>& note = state.journal.gap;
  if (state.gap || !note || note->generation != state.position.generation) return state.gap;
  return GapOf(*note);
}

std::vector<RemedyOffer> OfferRemedies(const StartupState& state) {
  const std::optional<Gap> gap = OpenGap(state);
  const std::string snapshot =
      "send every row that is in the tables again. Consumers see repeats, and events whose rows "
      "were deleted stay missing";
  if (!gap) {
    if (state.start == StartupState::Start::kFresh) return {};
    return {{Remedy::kSnapshot, snapshot}};
  }
  const std::string resumption = DescribeResumption(state, *gap);
  std::vector<RemedyOffer> offers = {
      {Remedy::kSnapshot, absl::StrCat(snapshot, ". Then ", resumption)}};
  if (gap->kind == Gap::Kind::kFork && state.slot && IsUsable(state.slot) &&
      state.slot->confirmed <= gap->fork && state.slot->confirmed <= state.position.cursor.lsn &&
      !SlotMustGo(state, *gap)) {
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
                                 const Pipeline& pipeline, JournalStore& journal,
                                 const StartupState& state, Remedy remedy) {
  const std::vector<RemedyOffer> offers = OfferRemedies(state);
  if (std::none_of(offers.begin(), offers.end(),
                   [&](const RemedyOffer& offer) { return offer.remedy == remedy; })) {
    return absl::FailedPreconditionError(
        "that choice does not apply here; run `walpost recover` without one to see those that do");
  }
  if (state.slot && state.slot->holder_pid != 0) {
    return absl::FailedPreconditionError(absl::StrCat("the slot is in use by server process ",
                                                      state.slot->holder_pid,
                                                      "; stop the relay and its standbys first"));
  }
  // Before anything changes in the database, make sure that the result can be stored.
  RETURN_IF_ERROR(journal.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(const Publication publication,
                   database.catalog().PreparePublication(pipeline.NeedsOnlyInserts()));
  Cursor cursor = state.position.cursor;
  if (const std::optional<Gap> gap = OpenGap(state)) {
    ASSIGN_OR_RETURN(cursor, RepairSlot(database.slot(), state, *gap, remedy));
  }
  std::optional<std::vector<std::string>> snapshot;
  if (remedy == Remedy::kSnapshot) snapshot.emplace();
  Position position = Restarted(state.position, cursor, snapshot,
                                /*keep_pending=*/state.start == StartupState::Start::kResume);
  position.publication = {};
  Adopt(settings, pipeline, state.server, publication, position);
  if (remedy == Remedy::kAcceptGap) position = GapAccepted(position, clock.WallTimeUs());
  RETURN_IF_ERROR(journal.Write(PositionEntry(position)));
  return position;
}

}  // namespace walpost

#include "walpost/relay/consent.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

bool HasUsableSlot(const StartupState& survey) {
  return survey.slot && survey.slot->invalidation.empty();
}

// Whether the slot cannot be read on, as through WAL in which its publication is missing.
bool SlotMustGo(const StartupState& survey, const Gap& gap) {
  return gap.kind == Gap::Kind::kSlotUnreadable || survey.publication.oid == 0;
}

// Where the stream goes on without a snapshot, in words.
std::string DescribeResumption(const StartupState& survey, const Gap& gap) {
  if (!survey.slot || !HasUsableSlot(survey)) return "create a new slot and stream from now on";
  if (SlotMustGo(survey, gap))
    return "replace the slot, giving up all that it holds, and stream from now on";
  if (gap.kind == Gap::Kind::kLeftPublication)
    return "add the tables to the publication again, if the config allows, and stream on";
  return absl::StrCat("stream from the slot's position ", survey.slot->confirmed.ToString());
}

absl::StatusOr<Cursor> MendSlot(const Parts& parts, const StartupState& survey, const Gap& gap,
                                Remedy remedy) {
  if (!survey.slot || !HasUsableSlot(survey) || SlotMustGo(survey, gap)) {
    if (survey.slot) RETURN_IF_ERROR(parts.source.DropSlot());
    ASSIGN_OR_RETURN(const NewSlot slot, parts.source.CreateSlot());
    return Cursor::At(slot.start);
  }
  if (remedy == Remedy::kResumeAtFork)
    return Cursor::At(std::min(gap.fork, survey.position.cursor.lsn));
  if (gap.kind == Gap::Kind::kLeftPublication &&
      survey.publication.name == survey.position.publication.name)
    return survey.position.cursor;
  return Cursor::At(survey.slot->confirmed);
}

}  // namespace

std::optional<HeldEvent> FindHeldEvent(const Journal& journal) {
  if (!journal.held || !journal.position ||
      (journal.position->retired && !journal.position->polled) ||
      journal.position->cursor.HasPassed(journal.held->event))
    return std::nullopt;
  if (journal.held->event == EventRef{}) return std::nullopt;
  const bool in_snapshot = !journal.held->event.commit_lsn;
  return in_snapshot && !journal.position->snapshot_pending ? std::nullopt : journal.held;
}

absl::StatusOr<HeldEvent> Skip(const Settings& settings, Sink& sink, const std::string& id) {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, sink));
  const std::optional<HeldEvent> held = FindHeldEvent(journal);
  if (!held)
    return absl::NotFoundError(
        "the connector is not held at any event, so there is nothing to skip");
  const absl::string_view wanted = absl::StripAsciiWhitespace(id);
  if (id != held->id && wanted != held->id && wanted != held->event.ToString()) {
    return absl::NotFoundError(absl::StrCat("the connector is held at event ", held->id,
                                            ", not at ", id, "; only that event can be skipped"));
  }
  RETURN_IF_ERROR(sink.Write(ConsentEntry(*held)));
  return *held;
}

std::optional<Gap> OpenGap(const StartupState& survey) {
  const std::optional<GapNote>& note = survey.journal.gap;
  if (survey.gap || !note || note->generation != survey.position.generation) return survey.gap;
  return GapOf(*note);
}

std::vector<RemedyOffer> OfferRemedies(const StartupState& survey) {
  const std::optional<Gap> gap = OpenGap(survey);
  const std::string snapshot =
      "send every row that is in the tables again. Consumers see repeats, and events whose rows "
      "were deleted stay missing";
  if (!gap) {
    if (survey.start == StartupState::Start::kFresh) return {};
    return {{Remedy::kSnapshot, snapshot}};
  }
  const std::string resumption = DescribeResumption(survey, *gap);
  std::vector<RemedyOffer> offers = {
      {Remedy::kSnapshot, absl::StrCat(snapshot, ". Then ", resumption)}};
  if (gap->kind == Gap::Kind::kFork && survey.slot && HasUsableSlot(survey) &&
      survey.slot->confirmed <= gap->fork && survey.slot->confirmed <= survey.position.cursor.lsn &&
      !SlotMustGo(survey, *gap)) {
    offers.push_back(
        {Remedy::kResumeAtFork, absl::StrCat("stream from ", gap->fork.ToString(),
                                             ". Every event of the new timeline arrives; those "
                                             "that the database lost stay in Kafka")});
  }
  offers.push_back(
      {Remedy::kAcceptGap, absl::StrCat(resumption, ". Events in the gap are never sent")});
  return offers;
}

absl::StatusOr<Position> Recover(const Parts& parts, const StartupState& survey, Remedy remedy) {
  const std::vector<RemedyOffer> offers = OfferRemedies(survey);
  if (std::none_of(offers.begin(), offers.end(),
                   [&](const RemedyOffer& offer) { return offer.remedy == remedy; })) {
    return absl::FailedPreconditionError(
        "that choice does not apply here; run `walpost recover` without one to see those that do");
  }
  if (survey.slot && survey.slot->holder_pid != 0) {
    return absl::FailedPreconditionError(absl::StrCat("the slot is in use by server process ",
                                                      survey.slot->holder_pid,
                                                      "; stop the relay and its standbys first"));
  }
  // Before anything changes in the database, make sure that the result can be stored.
  RETURN_IF_ERROR(parts.sink.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(const Publication publication,
                   parts.source.PreparePublication(parts.pipeline.NeedsOnlyInserts()));
  Position position = survey.position;
  ++position.generation;
  if (const std::optional<Gap> gap = OpenGap(survey)) {
    ASSIGN_OR_RETURN(position.cursor, MendSlot(parts, survey, *gap, remedy));
  }
  position.publication = {};
  Adopt(parts, survey.server, publication, position);
  if (remedy == Remedy::kSnapshot || survey.start != StartupState::Start::kResume) {
    position.snapshot_pending = remedy == Remedy::kSnapshot;
    position.polled = false;
    position.snapshot_tables.clear();
  }
  if (remedy == Remedy::kAcceptGap) position.unsent_until_us = parts.clock.WallTimeUs();
  RETURN_IF_ERROR(parts.sink.Write(PositionEntry(position)));
  return position;
}

}  // namespace walpost

#include "walpost/feed/skip.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/position/transitions.h"

namespace walpost {

std::optional<HeldEvent> FindHeldEvent(const Journal& journal) {
  if (!journal.held || !journal.position || StateOf(*journal.position) == PositionState::kRetired ||
      journal.position->cursor.HasPassed(journal.held->event))
    return std::nullopt;
  if (journal.held->event == EventRef{}) return std::nullopt;
  const bool in_snapshot = !journal.held->event.commit_lsn;
  return in_snapshot && !journal.position->snapshot_pending ? std::nullopt : journal.held;
}

absl::StatusOr<HeldEvent> Skip(const Settings& settings, JournalStore& store,
                               const std::string& id) {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, store));
  const std::optional<HeldEvent> held = FindHeldEvent(journal);
  if (!held)
    return absl::NotFoundError(
        "the connector is not held at any event, so there is nothing to skip");
  const absl::string_view wanted = absl::StripAsciiWhitespace(id);
  if (id != held->id && wanted != held->id && wanted != held->event.ToString()) {
    return absl::NotFoundError(absl::StrCat("the connector is held at event ", held->id,
                                            ", not at ", id, "; only that event can be skipped"));
  }
  RETURN_IF_ERROR(store.Write(ConsentEntry(*held)));
  return *held;
}

}  // namespace walpost

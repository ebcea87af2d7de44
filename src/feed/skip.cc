#include "walpost/feed/skip.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/position/transitions.h"

namespace walpost {

std::optional<HeldEvent> FindHeldEvent(const Journal& journal) {
  if (!journal.held || !journal.position || StateOf(*journal.position) == PositionState::kRetired ||
      journal.position->cursor.HasPassed(journal.held->event))
    return std::nullopt;
  if (journal.held->event == EventRef{}) return std::nullopt;
  const Position& position = *journal.position;
  const bool in_snapshot = !journal.held->event.commit_lsn;
  return in_snapshot && !position.snapshot_due && position.snapshots.jobs.empty() ? std::nullopt
                                                                                  : journal.held;
}

absl::StatusOr<HeldEvent> Skip(const Settings& settings, JournalStore& store,
                               const std::string& id) {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, store));
  const std::optional<HeldEvent> held = FindHeldEvent(journal);
  if (!held)
    return absl::NotFoundError(
        "the connector is not held at any event, so there is nothing to skip");
  if (!held->table.empty())
    return absl::FailedPreconditionError("what holds the connector is no bad event: " +
                                         held->cause);
  const absl::string_view wanted = absl::StripAsciiWhitespace(id);
  if (id != held->id && wanted != held->id && wanted != held->event.ToString()) {
    return absl::NotFoundError(absl::StrCat("the connector is held at event ", AsProse(held->id),
                                            ", not at ", id, "; only that event can be skipped"));
  }
  RETURN_IF_ERROR(store.Write(ConsentEntry(*held)));
  return *held;
}

absl::StatusOr<HeldEvent> Decide(const Settings& settings, JournalStore& store,
                                 const std::string& table, const std::string& send_as) {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, store));
  std::optional<HeldEvent> held = FindHeldEvent(journal);
  if (!held || held->table.empty())
    return absl::NotFoundError(
        "the connector is not held at a table, so there is nothing to decide");
  if (table != held->table) {
    return absl::NotFoundError(
        absl::StrCat("the connector is held at the table ", held->table, ", not at ", table));
  }
  if (!send_as.empty() && !absl::c_linear_search(held->choices, send_as)) {
    return absl::InvalidArgumentError(absl::StrCat("--send-as: its changes can only be those of ",
                                                   absl::StrJoin(held->choices, " or ")));
  }
  held->send_as = send_as;
  RETURN_IF_ERROR(store.Write(ConsentEntry(*held)));
  return *held;
}

}  // namespace walpost

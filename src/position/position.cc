#include "walpost/position/position.h"

#include <algorithm>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace walpost {

std::string EventRef::ToString() const {
  if (!commit_lsn) return absl::StrCat("snapshot#", absl::Hex(number));
  return absl::StrCat(commit_lsn.ToString(), "#", number);
}

bool Cursor::HasPassed(const EventRef& event) const {
  if (!event.commit_lsn) return false;
  // A message outside any transaction has number zero, and the LSN of its end.
  if (event.number == 0) return event.commit_lsn <= lsn;
  return event.commit_lsn < lsn ||
         (event.commit_lsn == last.commit_lsn && event.number <= changes_done);
}

bool Position::Supersedes(const Position& other) const {
  const auto rank = [](const Position& position) {
    return std::tuple(position.generation, position.timeline, position.cursor.lsn,
                      position.cursor.changes_done);
  };
  return rank(*this) >= rank(other);
}

bool Position::IsAt(const FeedProgress& checkpoint) const {
  return cursor == checkpoint.cursor && snapshots == checkpoint.snapshots;
}

Position Position::AdvancedTo(FeedProgress later) const {
  Position position = *this;
  position.cursor = later.cursor;
  position.snapshots = std::move(later.snapshots);
  if (snapshots.HasJobOfAllTables() && !position.snapshots.HasJobOfAllTables())
    position.unsent_until_us = 0;
  if (snapshots.HasOwedJob() && !position.owes_snapshot()) position.polled = false;
  return position;
}

void TableSet::Add(uint32_t oid, const std::string& name) { Add({{name}, {oid}}); }

void TableSet::Add(const TableSet& other) {
  for (const std::string& name : other.names) {
    if (!absl::c_linear_search(names, name)) names.push_back(name);
  }
  for (const uint32_t oid : other.oids) {
    if (!absl::c_linear_search(oids, oid)) oids.push_back(oid);
  }
}

bool TableSet::Contains(uint32_t oid, const std::string& name) const {
  return absl::c_linear_search(oids, oid) || absl::c_linear_search(names, name);
}

const HeldEvent* Journal::FindConsent(const HeldEvent& event) const {
  // The latest entry for the event counts. One without an id takes the consent back. One event may
  // raise several questions, and each needs its own answer.
  const auto latest =
      std::find_if(consents.rbegin(), consents.rend(),
                   [&](const HeldEvent& consent) { return consent.event == event.event; });
  const bool fits = latest != consents.rend() && latest->id == event.id &&
                    latest->table == event.table &&
                    (event.table.empty() || latest->cause == event.cause);
  return fits ? &*latest : nullptr;
}

}  // namespace walpost

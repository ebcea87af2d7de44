#include "walpost/position/position.h"

#include <algorithm>
#include <tuple>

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

Position Position::AdvancedTo(const Cursor& later) const {
  Position position = *this;
  position.cursor = later;
  return position;
}

bool Journal::HasConsent(const HeldEvent& event) const {
  // The latest entry for the event counts. One without an id takes the consent back.
  const auto latest =
      std::find_if(consents.rbegin(), consents.rend(),
                   [&](const HeldEvent& consent) { return consent.event == event.event; });
  return latest != consents.rend() && latest->id == event.id;
}

}  // namespace walpost

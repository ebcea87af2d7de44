#include "walpost/position/continuity.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

constexpr char kAfterRestore[] =
    "Kafka may hold events that the database has lost, and resuming from the stored position would "
    "skip new ones";

std::string Since(const Position& stored) {
  return absl::StrCat("since ", stored.cursor.lsn.ToString());
}

// The first WAL byte that the position does not depend on.
Lsn Reach(const Cursor& cursor) {
  return cursor.is_partial() ? Lsn{cursor.last.commit_lsn.value + 1} : cursor.lsn;
}

Gap Fork(const Position& stored, const Server& server, Lsn fork) {
  return {Gap::Kind::kFork,
          absl::StrFormat("the database's history has a fork: timeline %d ended at %s, but walpost "
                          "had read it up to %s; the server is now on timeline %d",
                          stored.timeline, fork.ToString(), Reach(stored.cursor).ToString(),
                          server.timeline),
          kAfterRestore, fork};
}

}  // namespace

absl::Status Gap::ToStatus() const {
  return absl::DataLossError(absl::StrCat(
      cause, ". ", at_stake, ". Run `walpost recover` to see the ways across the gap"));
}

std::optional<Gap> FindServerGap(const Position& stored, const Server& server) {
  if (stored.system_id != server.system_id || stored.database != server.database) {
    return Gap{
        Gap::Kind::kOtherDatabase,
        absl::StrFormat("the stored position is for database \"%s\" with system id %s, but this is "
                        "database \"%s\" with system id %s",
                        stored.database, stored.system_id, server.database, server.system_id),
        absl::StrCat(
            "Events that the first one committed ", Since(stored),
            " may be missing. If these are two connectors, give each its own "
            "walpost.position.topic. If pg_upgrade made this server and brought the slot "
            "along, which it does only for one that is drained, nothing is missing: choose "
            "--accept-gap")};
  }
  if (!stored.cursor.lsn) return std::nullopt;
  if (stored.timeline == server.timeline && stored.timeline_start == server.timeline_start()) {
    if (Reach(stored.cursor) <= server.wal_end) return std::nullopt;
    return Gap{
        Gap::Kind::kRestore,
        absl::StrCat("the database was restored: its WAL ends at ", server.wal_end.ToString(),
                     ", before the stored position ", Reach(stored.cursor).ToString()),
        kAfterRestore};
  }
  Lsn start;
  for (const TimelineEnd& ancestor : server.history) {
    if (ancestor.timeline == stored.timeline && start == stored.timeline_start) {
      if (Reach(stored.cursor) <= ancestor.end) return std::nullopt;
      return Fork(stored, server, ancestor.end);
    }
    start = ancestor.end;
  }
  return Gap{Gap::Kind::kRestore,
             absl::StrFormat("the database was restored, or is on the other side of a fork: its "
                             "timeline %d does not descend from timeline %d, which walpost read",
                             server.timeline, stored.timeline),
             kAfterRestore};
}

std::optional<Gap> FindSlotGap(const Position& stored, const std::optional<Slot>& slot) {
  const std::string name = absl::StrCat("the replication slot \"", stored.slot, "\"");
  const std::string lost = absl::StrCat("Events committed ", Since(stored), " may be missing");
  if (slot && !slot->invalidation.empty()) {
    return Gap{Gap::Kind::kSlotInvalid,
               absl::StrCat(name, " was invalidated by the server (", slot->invalidation, ")"),
               lost};
  }
  if (!stored.cursor.lsn) return std::nullopt;
  if (!slot) return Gap{Gap::Kind::kSlotMissing, absl::StrCat(name, " is missing"), lost};
  if (slot->confirmed <= stored.cursor.lsn) return std::nullopt;
  return Gap{
      Gap::Kind::kSlotAhead,
      absl::StrCat(
          name,
          " is ahead of the stored position: it was recreated, or advanced by something else"),
      absl::StrCat("Events committed between ", stored.cursor.lsn.ToString(), " and ",
                   slot->confirmed.ToString(), " may be missing")};
}

Gap WithTimes(Gap gap, const Position& stored) {
  if (gap.kind == Gap::Kind::kTakeover) return gap;
  const Witness& last = stored.cursor.last;
  if (last.xid == 0) {
    gap.at_stake += ". When the gap began is not known, as no change was streamed before it";
    return gap;
  }
  // Nothing records when an LSN was written, so the end is known no better than "by now".
  const bool history_differs = gap.kind == Gap::Kind::kRestore || gap.kind == Gap::Kind::kFork;
  absl::StrAppend(&gap.at_stake, ". The last delivered change was committed at ",
                  FormatUtc(last.commit_time_us), ", so the ",
                  history_differs ? "events that Kafka lacks lie" : "gap lies",
                  " between then and now");
  return gap;
}

Gap GapOf(const GapNote& note, const Position& stored) {
  if (note.binding) {
    return {.kind = Gap::Kind::kLeftPublication,
            .cause = note.cause,
            .at_stake = absl::StrCat("Events committed ", Since(stored), " may be missing"),
            .tables = note.tables};
  }
  if (!note.unreadable) return {Gap::Kind::kRestore, note.cause, kAfterRestore};
  return {Gap::Kind::kSlotUnreadable, note.cause,
          "The events of that time cannot be read from this slot"};
}

}  // namespace walpost

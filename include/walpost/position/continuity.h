// Whether a stored position still leads, without a gap, into what a server has now.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "walpost/base/lsn.h"
#include "walpost/position/position.h"

namespace walpost {

struct TimelineEnd {
  uint32_t timeline = 0;
  Lsn end;
};

struct Server {
  // Where the current timeline left its parent.
  Lsn timeline_start() const { return history.empty() ? Lsn{} : history.back().end; }

  std::string system_id;
  std::string database;
  uint32_t timeline = 1;
  std::vector<TimelineEnd> history;  // The ancestors, oldest first.
  Lsn wal_end;
};

struct Slot {
  std::string plugin;
  std::string database;
  Lsn confirmed;
  int holder_pid = 0;        // Zero while nobody uses it.
  std::string invalidation;  // Why the server gave it up. Empty while it is usable.
  bool failover = false;
};

inline bool IsUsable(const std::optional<Slot>& slot) { return slot && slot->invalidation.empty(); }

struct Gap {
  enum class Kind {
    kOtherDatabase,
    kRestore,
    kFork,
    kSlotMissing,
    kSlotInvalid,
    kSlotAhead,
    kSlotUnreadable,   // Part of what the slot holds cannot be decoded.
    kLeftPublication,  // Changes of some or all tables were not published.
    kOtherPublication,
    kTakeover,
  };

  // The DataLoss error that stops the relay.
  absl::Status ToStatus() const;

  Kind kind;
  std::string cause;
  std::string at_stake;  // What may be missing.
  Lsn fork;              // Where the stored timeline ended, for kFork.
  TableSet tables;       // The only ones that it concerns. If there are none, it concerns all.
};

std::optional<Gap> FindServerGap(const Position& stored, const Server& server);
std::optional<Gap> FindSlotGap(const Position& stored, const std::optional<Slot>& slot);

// Adds when the gap lies to what is at stake, as far as `stored` tells. Call it once, to show it.
Gap WithTimes(Gap gap, const Position& stored);

// The gap that a note stands for.
Gap GapOf(const GapNote& note, const Position& stored);

}  // namespace walpost

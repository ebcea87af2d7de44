// Finding out where a connector stands, for running, checking and recovering alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/feed/catalog_keeper.h"
#include "walpost/ports/database.h"
#include "walpost/position/continuity.h"

namespace walpost {

struct StartupState {
  enum class Start { kFresh, kResume, kTakeover };

  Journal journal;
  Server server;
  std::optional<Slot> slot;
  bool has_publication = false;
  std::vector<std::string> unpublished;  // The captured tables that it leaves out.
  std::vector<std::string> never_sent;   // The names for Snapshots::never_sent.
  ConfigStamp config;                    // The one that ran last. Zero if that is not known.

  Start start = Start::kFresh;
  // Where to start, if there is no gap. Its LSN is zero if the slot is yet to be created.
  Position position;
  std::optional<Gap> gap;
  // The tables that snapshot.include.collection.list chooses, if that is set.
  std::optional<TableSet> chosen_for_snapshot;
};

// Changes nothing, and gives a true answer even while a relay runs. The database must be connected.
// It loads `keeper`. `remembered` stands in for the position if its topic has none.
absl::StatusOr<StartupState> ReadStartupState(const Settings& settings, const Clock& clock,
                                              Database& database, JournalStore& journal,
                                              CatalogKeeper& keeper,
                                              const std::optional<Position>& remembered = {});

// A warning, with the cure, for StartupState::never_sent.
std::string DescribeNeverSent(const std::vector<std::string>& tables);

// Keeps a note of a gap that was found while streaming, for `walpost recover`, which may not see it
// from outside. Returns the error to end the session with.
absl::Status NoteGap(JournalStore& journal, const Position& position, const GapNote& note);
// The same if `status` is a gap, and otherwise just `status`.
absl::Status NoteGap(JournalStore& journal, const Position& position, const absl::Status& status,
                     bool unreadable);

// WalStream::Check(), keeping a note of a gap.
absl::Status CheckStream(WalStream& stream, JournalStore& journal, const Position& position);

}  // namespace walpost

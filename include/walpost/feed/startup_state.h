// Finding out where a connector stands, for running, checking and recovering alike.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/database.h"
#include "walpost/position/continuity.h"
#include "walpost/position/position.h"

namespace walpost {

struct StartupState {
  enum class Start { kFresh, kResume, kTakeover };

  Journal journal;
  Server server;
  std::optional<Slot> slot;
  Publication publication;

  Start start = Start::kFresh;
  // Where to start, if there is no gap. Its LSN is zero if the slot is yet to be created.
  Position position;
  std::optional<Gap> gap;
};

// Changes nothing, and gives a true answer even while a relay runs. The source must be connected.
absl::StatusOr<StartupState> ReadStartupState(const Settings& settings, const Clock& clock,
                                              Database& database, JournalStore& journal);

// If `status` is a DataLoss found in the stream, keeps a note of it for `walpost recover`, which
// cannot see it from outside. Returns the error to end the session with.
absl::Status NoteGap(JournalStore& journal, const Position& position, const absl::Status& status,
                     bool unreadable);

// WalStream::Check(), keeping a note of a gap.
absl::Status CheckStream(WalStream& stream, JournalStore& journal, const Position& position);

// Brings what `position` says of the server and the publication up to date.
void Adopt(const Settings& settings, const Pipeline& pipeline, const Server& server,
           const Publication& publication, Position& position);

}  // namespace walpost

// Finding out where a connector stands, for running, checking and recovering alike.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "walpost/position/continuity.h"
#include "walpost/position/position.h"
#include "walpost/relay/parts.h"

namespace walpost {

// Empty if the position topic does not exist.
absl::StatusOr<Journal> ReadJournal(const Settings& settings, Sink& sink);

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
absl::StatusOr<StartupState> ReadStartupState(const Parts& parts);

// If `status` is a DataLoss found in the stream, keeps a note of it for `walpost recover`, which
// cannot see it from outside. Returns the error to end the session with.
absl::Status NoteGap(const Parts& parts, const Position& position, const absl::Status& status,
                     bool unreadable);

// Source::CheckStream(), keeping a note of a gap.
absl::Status CheckStream(const Parts& parts, const Position& position);

// Brings what `position` says of the server and the publication up to date.
void Adopt(const Parts& parts, const Server& server, const Publication& publication,
           Position& position);

}  // namespace walpost

// A person's consent to cross a gap. The relay never gives it on its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/feed/startup_state.h"

namespace walpost {

enum class Remedy { kSnapshot, kResumeAtFork, kAcceptGap };

struct RemedyOffer {
  Remedy remedy;
  std::string effect;
};

// The state's gap, or else one that the relay found while streaming.
std::optional<Gap> OpenGap(const StartupState& state);

// The remedies that fit the open gap. With none, only a new snapshot.
std::vector<RemedyOffer> OfferRemedies(const StartupState& state);

// Repairs the slot and the publication and stores a new position, which it returns. No relay may
// hold the slot. `keeper` is the one that `state` was read with.
absl::StatusOr<Position> Recover(const Settings& settings, const Clock& clock, Database& database,
                                 JournalStore& journal, CatalogKeeper& keeper,
                                 const StartupState& state, Remedy remedy);

}  // namespace walpost

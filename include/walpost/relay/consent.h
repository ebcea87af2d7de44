// A person's consent to pass a bad event or a gap. The relay never gives it on its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/relay/survey.h"

namespace walpost {

// The event that the relay is held at, if its position has not passed it since.
std::optional<HeldEvent> FindHeldEvent(const Journal& journal);

// Lets the held event pass as a dead letter, if `id` is its id or its place in the stream.
absl::StatusOr<HeldEvent> Skip(const Settings& settings, Sink& sink, const std::string& id);

enum class Remedy { kSnapshot, kResumeAtFork, kAcceptGap };

struct RemedyOffer {
  Remedy remedy;
  std::string effect;
};

// The survey's gap, or else one that the relay found while streaming.
std::optional<Gap> OpenGap(const StartupState& survey);

// The remedies that fit the open gap. With none, only a new snapshot.
std::vector<RemedyOffer> OfferRemedies(const StartupState& survey);

// Mends the slot and the publication and stores a new position, which it returns. No relay may hold
// the slot.
absl::StatusOr<Position> Recover(const Parts& parts, const StartupState& survey, Remedy remedy);

}  // namespace walpost

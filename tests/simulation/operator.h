// The person who looks after the simulated relay, through the same functions as the commands.
#pragma once

#include "tests/simulation/world.h"

namespace walpost::simulation {

// Skips a bad event that the relay is held at, or answers its question about a table truthfully.
void AnswerHold(World& world);

// `walpost recover --snapshot`.
absl::Status RecoverWithSnapshot(World& world);

}  // namespace walpost::simulation

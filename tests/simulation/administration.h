// What people do to the simulated database while the relay runs, lags or is down.
#pragma once

#include "tests/simulation/world.h"

namespace walpost::simulation {

// One random statement that loses no event: it renames, creates, detaches or drops a table, or
// changes the publication's owner.
void Administer(World& world);

// Takes a table or the inserts out of the publication, commits events, and puts them back.
void UnpublishForAMoment(World& world);

}  // namespace walpost::simulation

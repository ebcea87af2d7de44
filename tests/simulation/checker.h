// Judges a world by walpost's promise alone. Each function returns what is broken, or nothing.
#pragma once

#include <string>

#include "tests/simulation/world.h"

namespace walpost::simulation {

// Every event that commits before `lsn` is in Kafka, or among the dead letters if it is bad.
std::string FindLoss(const World& world, Lsn lsn);

// Nothing is invented or dead-lettered for another's fault, first deliveries keep each key's order,
// and under exactly-once nothing comes twice.
std::string FindDisorder(const World& world);

}  // namespace walpost::simulation

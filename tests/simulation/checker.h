// Judges a world by walpost's promise alone. Each function returns what is broken, or nothing.
#pragma once

#include <string>
#include <vector>

#include "tests/simulation/world.h"

namespace walpost::simulation {

// The ids of the events that a committed reader sees, in the order of arrival.
std::vector<std::string> VisibleIds(const World& world, const std::string& topic);

// Every event that commits before `lsn` is in Kafka, or among the dead letters if it is bad. That
// includes those that only a later snapshot than the first can send, if `with_snapshots`.
std::string FindLoss(const World& world, Lsn lsn, bool with_snapshots = true);

// Nothing is invented or dead-lettered for another's fault, first deliveries keep each key's order,
// and under exactly-once nothing comes twice. After a `recover`, only that nothing foreign was
// sent.
std::string FindDisorder(const World& world);

}  // namespace walpost::simulation

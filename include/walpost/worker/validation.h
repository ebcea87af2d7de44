#pragma once

#include <string>
#include <vector>

#include "walpost/config/load.h"

namespace walpost {

// Every fault of a posted config's keys, and of its login to the database. With `ask_brokers`, also
// that of a login to Kafka that the config has of its own. Each is fit for a reply.
std::vector<std::string> FindPostedFaults(const ConfigSources& sources, bool ask_brokers,
                                          const Clock& clock);

// As one message, of a line for each.
std::string JoinFaults(const std::vector<std::string>& faults);

}  // namespace walpost

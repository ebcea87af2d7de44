// Azure Event Hubs speaks Kafka's protocol, with rules of its own.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/config/settings.h"

namespace walpost {

// The host name of the namespace that the brokers are, or the empty string for real Kafka.
std::string EventHubsHost(absl::string_view bootstrap_servers);

// Fits the timeouts, the sizes and the names of walpost's own topics to Event Hubs, if that is what
// the brokers are. Call it once the Kafka settings are read.
absl::Status FitToEventHubs(Settings& settings);

}  // namespace walpost

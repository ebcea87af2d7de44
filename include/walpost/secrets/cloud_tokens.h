// OAUTHBEARER tokens from the process's Google or Azure identity. Each call asks a server.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/net/oauth.h"

namespace walpost {

// For Google's Managed Service for Apache Kafka, from the application default credentials.
absl::StatusOr<AccessToken> FetchGoogleKafkaToken(const Clock& clock);

// From Microsoft Entra, for a resource such as https://NAMESPACE.servicebus.windows.net.
absl::StatusOr<AccessToken> FetchAzureToken(const std::string& resource, const Clock& clock);

}  // namespace walpost

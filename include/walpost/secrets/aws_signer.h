// AWS Signature Version 4, and the two logins that are signed URLs. No I/O.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/net/web_client.h"

namespace walpost {

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string session_token;
  absl::Time expiry = absl::InfiniteFuture();
};

struct AwsSigning {
  AwsKeys keys;
  std::string region;
  absl::Time now;
};

// Signs a request with no query, whose headers have lower-case names, by adding headers to it.
absl::Status SignAwsRequest(WebRequest& request, absl::string_view service,
                            const AwsSigning& signing);

// The password of `user` at `address`, which is HOST:PORT.
std::string RdsToken(const std::string& address, const std::string& user, absl::Duration lifetime,
                     const AwsSigning& signing);

inline constexpr absl::Duration kMskTokenLifetime = absl::Minutes(15);

// An OAUTHBEARER token for any cluster of the region.
std::string MskToken(const AwsSigning& signing);

}  // namespace walpost

// Access tokens from an OAuth 2 token endpoint.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/base/json_reader.h"
#include "walpost/net/web_client.h"

namespace walpost {

struct AccessToken {
  std::string value;
  absl::Duration lifetime;  // From when it was fetched.
};

struct OauthClient {
  std::string token_url;
  std::string id;
  std::string secret;
  std::string scope;
  std::string audience;
  TlsOptions tls;
  absl::Duration timeout = absl::Seconds(10);
};

// The client credentials grant. A refused client is kFatal; other faults are those of Fetch().
absl::StatusOr<AccessToken> FetchClientToken(const OauthClient& client, const Clock& clock);

// Any request whose reply is that of a token endpoint. A body is sent as a form.
absl::StatusOr<AccessToken> FetchToken(WebRequest request, const Clock& clock);

// The claims of a JSON Web Token, unchecked. Empty for a token of another kind.
std::optional<JsonValue> JwtClaims(absl::string_view token);

// A token that came with no word of its lifetime has that of its `exp` claim, or five minutes.
AccessToken WithOwnLifetime(std::string token, const Clock& clock);

}  // namespace walpost

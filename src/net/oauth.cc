#include "walpost/net/oauth.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr absl::Duration kAssumedLifetime = absl::Minutes(5);
constexpr absl::Duration kLongestLifetime = absl::Hours(24);
constexpr size_t kMaxTokenReplyBytes = size_t{64} << 10;

// A server's own words may repeat what it was sent, so only RFC 6749's codes are shown.
std::string StandardErrorCode(const WebReply& reply) {
  const absl::StatusOr<JsonValue> body = ReadJsonObject(reply, "");
  for (const char* code : {"invalid_request", "invalid_client", "invalid_grant", "invalid_scope",
                           "unauthorized_client", "unsupported_grant_type"}) {
    if (body.ok() && body->Text("error") == code) return absl::StrCat(", ", code);
  }
  return "";
}

}  // namespace

absl::StatusOr<AccessToken> FetchClientToken(const OauthClient& client, const Clock& clock) {
  NamedValues form = {{"grant_type", "client_credentials"}};
  if (!client.scope.empty()) form.emplace_back("scope", client.scope);
  if (!client.audience.empty()) form.emplace_back("audience", client.audience);
  return FetchToken({.method = "POST",
                     .url = client.token_url,
                     .headers = {{"Authorization", BasicLogin(client.id, client.secret)}},
                     .body = FormEncode(form),
                     .tls = client.tls,
                     .timeout = client.timeout},
                    clock);
}

absl::StatusOr<AccessToken> FetchToken(WebRequest request, const Clock& clock) {
  ASSIGN_OR_RETURN(const UrlParts url, SplitUrl(request.url));
  const std::string service = absl::StrCat("the token endpoint at ", url.Origin());
  request.max_reply_bytes = kMaxTokenReplyBytes;
  request.headers.emplace_back("Accept", "application/json");
  if (!request.body.empty())
    request.headers.emplace_back("Content-Type", "application/x-www-form-urlencoded");
  ASSIGN_OR_RETURN(const WebReply reply, Fetch(request, clock));
  if (reply.is_transient()) return NoAnswer(service, " answers HTTP ", reply.status);
  if (!reply.ok()) {
    return absl::PermissionDeniedError(
        absl::StrCat(service, " gives no token (HTTP ", reply.status, StandardErrorCode(reply),
                     "); check its URL, the client's credentials and the scope"));
  }
  ASSIGN_OR_RETURN(const JsonValue body, ReadJsonObject(reply, service));
  std::string token = body.Text("access_token");
  if (token.empty() || !std::all_of(token.begin(), token.end(), absl::ascii_isgraph))
    return NoAnswer("the reply of ", service, " has no usable access_token");
  // Some servers write the number as a string.
  if (int64_t seconds = 0; absl::SimpleAtoi(body.Text("expires_in"), &seconds) && seconds > 0)
    return AccessToken{std::move(token), std::min(absl::Seconds(seconds), kLongestLifetime)};
  return WithOwnLifetime(std::move(token), clock);
}

std::optional<JsonValue> JwtClaims(absl::string_view token) {
  const std::vector<absl::string_view> parts = absl::StrSplit(token, '.');
  std::string text;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &text)) return std::nullopt;
  absl::StatusOr<JsonValue> claims = ParseJson(text);
  if (!claims.ok() || claims->kind != JsonValue::Kind::kObject) return std::nullopt;
  return *std::move(claims);
}

AccessToken WithOwnLifetime(std::string token, const Clock& clock) {
  const std::optional<JsonValue> claims = JwtClaims(token);
  double expiry = 0;
  if (!claims || !absl::SimpleAtod(claims->Text("exp"), &expiry))
    return {std::move(token), kAssumedLifetime};
  const absl::Duration left = absl::Seconds(expiry) - absl::Microseconds(clock.WallTimeUs());
  return {std::move(token), std::min(left, kLongestLifetime)};
}

}  // namespace walpost

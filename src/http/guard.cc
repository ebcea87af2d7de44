#include "walpost/http/guard.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace walpost {
namespace {

// A page that has pointed its own name at 127.0.0.1 still sends that name.
bool IsOwnHost(const HttpOptions& options, absl::string_view header) {
  const std::string name(absl::StartsWith(header, "[") ? header.substr(1, header.find(']') - 1)
                                                       : header.substr(0, header.find(':')));
  const auto is = [&](absl::string_view own) { return absl::EqualsIgnoreCase(name, own); };
  in6_addr address;
  return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &address) == 1 || name.empty() || is("localhost") ||
         is(options.address.host) || absl::c_any_of(options.host_names, is);
}

// As a bearer token, or as the password of any user.
bool HasToken(const std::string& token, absl::string_view authorization) {
  const absl::string_view credentials = absl::StripAsciiWhitespace(
      authorization.substr(std::min(authorization.find(' '), authorization.size())));
  std::string given;
  if (absl::StartsWithIgnoreCase(authorization, "Bearer ")) {
    given = std::string(credentials);
  } else if (absl::StartsWithIgnoreCase(authorization, "Basic ") &&
             absl::Base64Unescape(credentials, &given)) {
    given.erase(0, given.find(':') + 1);
  }
  return given.size() == token.size() &&
         CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

}  // namespace

std::optional<HttpReply> Screen(const HttpOptions& options, bool on_loopback,
                                const Caller& caller) {
  if (on_loopback && !IsOwnHost(options, caller.host)) {
    return HttpReply::Error(403,
                            "The Host header names another server. Use localhost or an IP address, "
                            "or start walpost with --allow-host NAME");
  }
  if (!caller.changes) return std::nullopt;
  if (caller.from_page) {
    return HttpReply::Error(403, "A web page may change nothing: the request has an Origin header");
  }
  if (options.token.empty()) {
    if (on_loopback) return std::nullopt;
    return HttpReply::Error(
        403, "Changes need a token on this address. Start walpost with --token-file FILE");
  }
  if (HasToken(options.token, caller.authorization)) return std::nullopt;
  HttpReply refusal =
      HttpReply::Error(401, "Changes need the token, in the header `Authorization: Bearer TOKEN`");
  refusal.headers["WWW-Authenticate"] = "Bearer";
  return refusal;
}

bool MaySeeSecrets(const HttpOptions& options, absl::string_view authorization) {
  return options.token_shows_secrets && !options.token.empty() &&
         HasToken(options.token, authorization);
}

}  // namespace walpost

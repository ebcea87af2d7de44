// Requests to one schema registry, with its login and TLS. One thread.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/credentials.h"
#include "walpost/convert/schema_registry.h"
#include "walpost/net/oauth.h"
#include "walpost/net/web_client.h"

namespace walpost {

struct RegistryLogin {
  // The method, URL and body are left to each request.
  WebRequest request;
  std::optional<OauthClient> oauth;
  std::vector<std::string> secrets;  // To be kept out of messages.
};

// Every error is a config fault. Only `with_files` are key stores and certificates read.
absl::StatusOr<RegistryLogin> ReadRegistryLogin(const RegistrySettings& settings, bool with_files);

struct RegistryRequest {
  std::string method = "GET";
  std::string path;  // After the registry's URL.
  std::string body = {};
  NamedValues headers = {};  // The content type is JSON unless they give one.
};

class RegistryClient {
 public:
  RegistryClient(const RegistrySettings& settings, const Credentials& credentials,
                 const Clock& clock)
      : settings_(settings), credentials_(credentials), clock_(clock) {}

  // Tries each URL in turn, until one gives a reply that is about the request itself. While the
  // registry has never let us in, a refused login or certificate is fatal. From then on every
  // failure is kNoAnswer, since a secret may be in the midst of a rotation.
  absl::StatusOr<WebReply> Send(const RegistryRequest& request);

  // The JSON object in a reply of success. Any other status is a TableFault that quotes the reply.
  absl::StatusOr<JsonValue> Read(const WebReply& reply) const;
  absl::Status Refusal(const WebReply& reply) const;
  // That member of `object`, which must be a whole number that is not negative.
  absl::StatusOr<int64_t> ReadId(const JsonValue& object, absl::string_view member) const;

  // "the schema registry at scheme://host:port"
  std::string name() const;

 private:
  absl::StatusOr<WebReply> SendOnce(const RegistryRequest& request);

  const RegistrySettings& settings_;
  const Credentials& credentials_;
  const Clock& clock_;
  size_t url_ = 0;  // The one that answered last.
  bool was_let_in_ = false;
  std::string token_;
  absl::Time renew_token_at_ = absl::InfinitePast();
  std::vector<std::string> secrets_;
};

}  // namespace walpost

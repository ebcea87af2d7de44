// walpost's one HTTP client. Each call blocks, and any thread may call.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/base/json_reader.h"

namespace walpost {

// All as PEM text.
struct TlsOptions {
  std::string trusted;  // Empty for the system's authorities.
  std::string chain;    // The client's certificate first. Empty for none.
  std::string key;
  std::string key_password;
  bool check_host_name = true;
};

using NamedValues = std::vector<std::pair<std::string, std::string>>;

// Keeps a connection open from one request to the next. One thread at a time.
struct WebConnection {
  std::shared_ptr<void> handle;
};

struct WebRequest {
  std::string method = "GET";
  std::string url;  // http or https. A `user:password@` in it is sent as a basic login.
  NamedValues headers;
  std::string body;
  TlsOptions tls;
  // HOST:PORT. The environment's https_proxy and no_proxy count only on request.
  std::string proxy;
  bool proxy_from_environment = false;
  absl::Duration timeout = absl::Seconds(10);  // From the name look-up to the last byte.
  size_t max_reply_bytes = size_t{1} << 20;
  bool http2 = false;                   // Without TLS, the server must be known to speak it.
  WebConnection* connection = nullptr;  // With none, the request has one to itself.
};

struct WebReply {
  bool ok() const { return status / 100 == 2; }
  // Whether the status says that the same request may do well later.
  bool is_transient() const { return status >= 500 || status == 408 || status == 429; }

  // The last header or trailer of this lower-case name. Empty if there is none.
  absl::string_view Header(absl::string_view name) const;

  int status = 0;
  std::string body;
  std::string header_lines;
};

// Any HTTP status is a reply. A redirect is followed only within the same scheme, host and port.
// The faults are kStop once `clock` has a stop request; kNoAnswer if the server is unreachable,
// slow, or does not speak HTTP; and kFatal for a bad request, a refused certificate, a redirect
// elsewhere or too large a reply. They name the server, and quote nothing else of either side.
absl::StatusOr<WebReply> Fetch(const WebRequest& request, const Clock& clock);

// Whether a request can have this header. The error may quote its name.
absl::Status CheckHeader(absl::string_view name, absl::string_view value);

// The JSON object in a reply from `service`. Anything else is kNoAnswer, since a proxy's error page
// looks the same.
absl::StatusOr<JsonValue> ReadJsonObject(const WebReply& reply, absl::string_view service);

struct UrlParts {
  // scheme://host:port, which is safe to show.
  std::string Origin() const;

  std::string scheme;
  std::string host;  // In lower case. An IPv6 address keeps its brackets.
  std::string port;  // Empty if it is the scheme's own.
  std::string path;
};

// The error does not quote `url`.
absl::StatusOr<UrlParts> SplitUrl(const std::string& url);

// `text` as one segment of a path or one value of a query: all but A-Z a-z 0-9 - . _ ~ is escaped.
std::string UrlEncode(absl::string_view text);

// Undoes percent escapes. A plus sign stays.
std::string UrlDecode(absl::string_view text);

// A query string, or the body of a form.
std::string FormEncode(const NamedValues& fields);

// The value of an Authorization header.
std::string BasicLogin(absl::string_view user, absl::string_view password);

}  // namespace walpost

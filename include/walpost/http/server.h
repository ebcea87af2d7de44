// An HTTP server that slow, oversized and cross-site requests cannot misuse.
// docs/reference/rest-api.md gives its rules and limits.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/json.h"

namespace walpost {

struct ListenAddress {
  // Reads HOST:PORT, [IPV6]:PORT, :PORT for every interface, or PORT for 127.0.0.1. Port 0 is any.
  static absl::StatusOr<ListenAddress> Parse(absl::string_view text);
  std::string ToString() const;

  std::string host;
  int port = 0;
};

// Text as one segment of a path, and back.
std::string EncodeSegment(absl::string_view text);
std::string DecodeSegment(absl::string_view segment);

struct HttpRequest {
  std::string method;             // HEAD comes as GET.
  std::vector<std::string> path;  // The decoded segments, without empty ones.
  std::multimap<std::string, std::string> query;
  std::string host;
  bool wants_html = false;
  absl::string_view body;  // Valid until the handler returns.
  bool may_see_secrets = false;
};

struct HttpReply {
  static HttpReply OfJson(const Json& json, int status = 200);
  // In Kafka Connect's shape.
  static HttpReply Error(int status, absl::string_view message);

  int status = 200;
  std::string content_type;
  std::string body;
  std::map<std::string, std::string> headers;
};

struct HttpOptions {
  ListenAddress address;
  // Every method but GET needs it. Without one, they are served on loopback only.
  std::string token;
  // The host names that a loopback server answers to, beside localhost.
  std::vector<std::string> host_names;
  // Whether a request that brings the token may see secrets.
  bool token_shows_secrets = false;
};

class HttpServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  // Serves until it is destroyed, which waits for running handlers. `handler` is called from many
  // threads at once. Unavailable if the address cannot be bound.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(HttpOptions options, Handler handler);

  virtual ~HttpServer() = default;

  // With the port that was bound.
  virtual const ListenAddress& address() const = 0;
  // False if it refuses every change, for want of a token.
  virtual bool takes_changes() const = 0;
};

}  // namespace walpost

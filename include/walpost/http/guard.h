// Who may ask what. No I/O.
#pragma once

#include <optional>
#include <string>

#include "walpost/http/server.h"

namespace walpost {

struct Caller {
  bool changes = false;  // The method is not GET or HEAD.
  bool from_page = false;
  std::string host;
  std::string authorization;
};

// The refusal, if there is one.
std::optional<HttpReply> Screen(const HttpOptions& options, bool on_loopback, const Caller& caller);

bool MaySeeSecrets(const HttpOptions& options, absl::string_view authorization);

}  // namespace walpost

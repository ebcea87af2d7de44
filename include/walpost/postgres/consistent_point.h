#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "walpost/base/lsn.h"

namespace walpost {

// Follows what a WAL sender logs as it starts to decode. It silently passes over every commit
// before its consistent point. That lies behind the slot's position, unless the slot was copied
// from another server, and only these log lines tell. They may be in any language.
class ConsistentPoint {
 public:
  // `function` is the one in the server's source that wrote the line.
  void Note(absl::string_view function, absl::string_view message, absl::string_view detail);

  // Nothing until it is reached. Zero if this server does not tell.
  std::optional<Lsn> get() const { return point_; }

 private:
  std::optional<Lsn> point_ = Lsn{};
};

}  // namespace walpost

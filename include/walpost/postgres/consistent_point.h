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

  // Whether the line has come with which every WAL sender announces that it starts to decode.
  bool is_reported() const { return reported_; }
  // Nothing until a line has said where it is. Silence never counts as reaching it.
  std::optional<Lsn> get() const { return point_; }

 private:
  bool reported_ = false;
  std::optional<Lsn> point_;
};

}  // namespace walpost

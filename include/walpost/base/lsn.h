#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace walpost {

// A byte position in PostgreSQL's write-ahead log. Zero means none.
struct Lsn {
  uint64_t value = 0;

  // Reads PostgreSQL's notation, such as "16/B374D848".
  static std::optional<Lsn> Parse(absl::string_view text);
  std::string ToString() const;

  explicit operator bool() const { return value != 0; }
  friend auto operator<=>(Lsn, Lsn) = default;
};

}  // namespace walpost

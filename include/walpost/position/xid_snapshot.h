#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace walpost {

// Transaction ids wrap around, so they compare modulo 2^32, as in PostgreSQL.
inline bool XidPrecedes(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }

// Which transactions had ended at one moment: PostgreSQL's pg_snapshot. The ids are cut to the 32
// bits that rows and pgoutput have, and are compared around the wrap.
struct XidSnapshot {
  // From "xmin:xmax:running,...".
  static std::optional<XidSnapshot> Parse(absl::string_view text);
  // Sees just the transactions whose ids precede `xid`.
  static XidSnapshot Before(uint32_t xid) { return {xid, xid}; }

  bool Sees(uint32_t xid) const;
  std::string ToString() const;

  uint32_t xmin = 0;
  uint32_t xmax = 0;
  std::vector<uint32_t> running;
};

}  // namespace walpost

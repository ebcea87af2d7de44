#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace walpost {

// FNV-1a, for a hash that is stored or that two relays compare. Those of the standard library and
// of Abseil may differ between builds.
inline uint64_t StableHash(absl::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace walpost

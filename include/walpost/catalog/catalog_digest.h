// Says which tables have to be listed again, without listing any.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>

#include "walpost/base/lsn.h"

namespace walpost {

// A prime, since tables that are created alike have OIDs at even distances.
inline constexpr size_t kTableGroups = 251;
using TableGroups = std::bitset<kTableGroups>;

inline size_t GroupOf(uint32_t oid) { return oid % kTableGroups; }

struct CatalogDigest {
  // The groups in which a table was created, altered, dropped, or added to or removed from a
  // publication between the two.
  TableGroups ChangedSince(const CatalogDigest& earlier) const {
    TableGroups changed;
    for (size_t i = 0; i < kTableGroups; ++i)
      changed[i] = groups[i] != earlier.groups[i] || common != earlier.common;
    return changed;
  }

  // Of what bears on every table: the publication, its schemas, and the role's rights.
  std::string common;
  std::array<int64_t, kTableGroups> groups = {};
  Lsn seen_at;  // It includes no commit after this.
};

}  // namespace walpost

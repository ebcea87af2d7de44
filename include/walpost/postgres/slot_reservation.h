#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "walpost/base/stable_hash.h"

namespace walpost {

// A running relay's slot is free for a moment between two WAL senders, and the relay holds this
// lock meanwhile. So whatever acts on a free slot runs this statement first, in the same
// transaction.
inline std::string ReserveSlotSql(const std::string& slot_name) {
  const auto key = static_cast<int64_t>(StableHash("walpost slot " + slot_name));
  return absl::StrCat("SELECT pg_advisory_xact_lock(", key, "); ");
}

}  // namespace walpost

#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "walpost/base/lsn.h"

namespace walpost {

// Names one event, the same way in every run. Row LSNs cannot: rows loaded by COPY share theirs.
// The default value stands for records that are no event, such as the position record.
struct EventRef {
  // The `number`th change, from 1, of the transaction that commits at `commit_lsn`.
  static EventRef InStream(Lsn commit_lsn, uint64_t number) { return {commit_lsn, number}; }
  // A snapshot row, by a hash of its table and key.
  static EventRef InSnapshot(uint64_t row_hash) { return {Lsn{}, row_hash | 4}; }
  static EventRef Heartbeat() { return {Lsn{}, 1}; }
  static EventRef DeadLetter() { return {Lsn{}, 2}; }

  std::string ToString() const;
  friend auto operator<=>(const EventRef&, const EventRef&) = default;

  Lsn commit_lsn;
  uint64_t number = 0;
};

}  // namespace walpost

#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "walpost/base/lsn.h"

namespace walpost {

// Names one event, the same way in every run. Row LSNs cannot: rows loaded by COPY share theirs.
struct EventRef {
  // The `number`th change, from 1, of the transaction that commits at `commit_lsn`.
  static EventRef InStream(Lsn commit_lsn, uint64_t number) { return {commit_lsn, number}; }
  // A row read from its table, by a hash of the table and its key. The number is never zero, and is
  // stored with a person's consent, so how it is made must not change.
  static EventRef InSnapshot(uint64_t row_hash) { return {Lsn{}, row_hash | 4}; }

  std::string ToString() const;
  friend auto operator<=>(const EventRef&, const EventRef&) = default;

  Lsn commit_lsn;
  uint64_t number = 0;
};

}  // namespace walpost

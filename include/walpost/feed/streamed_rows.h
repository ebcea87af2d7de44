#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/feed/relations.h"
#include "walpost/feed/row_hash.h"
#include "walpost/ports/wal_stream.h"

namespace walpost {

// The rows that the stream will deliver as inserts. A snapshot that is newer than the slot leaves
// them out: sent from there, they could overtake an event that was inserted and deleted earlier,
// and they would arrive twice. It takes 16 bytes a row.
class StreamedRows {
 public:
  static constexpr size_t kMaxRows = 20'000'000;

  // Reads the open stream from `from` until it passes `until`. The stream must then start again.
  static absl::StatusOr<StreamedRows> Collect(const Clock& clock, WalStream& stream,
                                              Relations& relations, Lsn from, Lsn until);

  // Whether the stream has this row. Each insert answers for one row only.
  bool Take(const Table& table, std::span<const Cell> row);

  // By the relation's OID.
  const std::map<uint32_t, ChangePlace>& first_changes() const { return first_changes_; }

 private:
  std::map<uint32_t, ChangePlace> first_changes_;
  std::deque<RowDigest> digests_;  // Sorted.
  std::vector<bool> taken_;
};

}  // namespace walpost

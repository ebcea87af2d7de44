// Sends a snapshot's rows.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/relay/courier.h"
#include "walpost/relay/dispatcher.h"

namespace walpost {

// The rows that the stream will deliver as inserts. A snapshot that is newer than the slot leaves
// them out: sent from there, they could overtake an event that was inserted and deleted earlier,
// and they would arrive twice. It takes 16 bytes a row.
class StreamedRows {
 public:
  static constexpr size_t kMaxRows = 20'000'000;

  // Reads the open stream from `from` until it passes `until`. The stream must then start again.
  static absl::StatusOr<StreamedRows> Collect(const Parts& parts, Lsn from, Lsn until);

  // Whether the stream has this row. Each insert answers for one row only.
  bool Take(const Table& table, std::span<const Cell> row);

 private:
  using Digest = std::pair<uint64_t, uint64_t>;
  static Digest DigestOf(const Table& table, std::span<const Cell> row);

  std::deque<Digest> digests_;  // Sorted.
  std::vector<bool> taken_;
};

// Names a row that is read from its table.
EventRef RefOfRow(const Table& table, std::span<const Cell> row);

// Returns once every row is confirmed and the stored position says so. Under exactly-once the whole
// snapshot is one transaction.
absl::Status SendSnapshot(const Parts& parts, Courier& courier, Refusals& refusals,
                          Snapshot& snapshot, Lsn lsn, StreamedRows streamed);

}  // namespace walpost

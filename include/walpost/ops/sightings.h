// What Reconcile() sorts and joins: outbox rows, and the records that may be theirs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "walpost/ports/outbox_reader.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

// A row, and what its record must be.
struct Wanted {
  friend bool operator<(const Wanted& a, const Wanted& b) { return a.join < b.join; }

  uint64_t join = 0;  // What the join at hand goes by.
  uint64_t content = 0;
  uint64_t lenient = 0;
  uint64_t key = 0;
  uint64_t name = 0;    // Of its id as a dead letter gives it.
  int64_t time_ms = 0;  // Its record's timestamp is no earlier.
  RowRef row;
  int64_t written_ms = 0;  // The row was written no earlier.
  int32_t spread = -1;     // Modulo the topic's partitions, its partition. Negative: any.
  int16_t topic = -1;      // None for a bad event.
  bool keyed = false;      // `spread` is from its key, not a partition that the row names.
  bool passed = false;
};

// A record, as much of it as one join needs.
struct Sighting {
  friend bool operator<(const Sighting& a, const Sighting& b) { return a.join < b.join; }

  uint64_t join = 0;
  uint64_t value = 0;    // Its content, or when its event happened.
  uint64_t key = 0;      // If its topic may be compacted.
  uint64_t time_ms = 0;  // Its timestamp.
  uint64_t lenient = 0;
  bool replayed = false;
  bool pending = false;  // It is no record yet, but a row that the relay has yet to send.
};

// All the sightings of one hash.
struct Sightings {
  void Add(const Sighting& record) {
    pending |= record.pending;
    if (record.pending) return;
    lenient = !any || lenient == record.lenient ? record.lenient : 0;
    any = true;
    originals += record.replayed ? 0 : 1;
    least = std::min(least, record.value);
    greatest = std::max(greatest, record.value);
    latest_ms = std::max(latest_ms, record.time_ms);
  }

  bool any = false;
  int64_t originals = 0;
  uint64_t least = std::numeric_limits<uint64_t>::max();
  uint64_t greatest = 0;
  uint64_t latest_ms = 0;
  uint64_t lenient = 0;  // Zero unless they all have the same.
  bool pending = false;
};

// Whether retention may have removed the row's record from its partition.
bool MayHaveExpired(const Wanted& row, const std::vector<PartitionPast>& partitions);
// The same for the partition that its key had before partitions were added.
bool MayHaveExpiredElsewhere(const Wanted& row, const std::vector<PartitionPast>& partitions);

}  // namespace walpost

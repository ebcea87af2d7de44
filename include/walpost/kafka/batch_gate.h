#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"
#include "walpost/base/clock.h"

namespace walpost {

// Says when a record may be handed to librdkafka, such that its partition never has two batches in
// flight. One for each partition. One thread.
//
// With two in flight, the first may fail and the second be written. Sequence numbers prevent that
// only while the broker remembers the producer, and it may forget at any moment: it expires a
// producer by its records' timestamps, which can be old, and then takes any sequence number.
//
// librdkafka cannot be limited to one request for each partition, but it nearly is so limited: it
// compares the number of *records* in flight with its limit of five requests. So it starts a second
// batch only behind a batch of one to four records, and only then must later records be held back.
// During a backlog that hardly happens, and records go straight to librdkafka.
class BatchGate {
 public:
  // What the gates of one producer share.
  struct Batching {
    const Clock& clock;
    size_t batch_bytes = 0;   // librdkafka's batch.size.
    absl::Duration linger;    // Its linger.ms.
    uint64_t flushes = 0;     // How often it has been told to send without lingering.
    bool pipelining = false;  // Whether a second batch in flight does no harm.
  };

  // All delivery reports that librdkafka has must have been served just before.
  bool Admits(size_t size_bytes, size_t topic_limit_bytes, const Batching& batching) const {
    if (records_ == 0) return true;
    // librdkafka has one batch size for all topics, and never splits a batch that is too large.
    if (topic_limit_bytes < batching.batch_bytes && bytes_ + size_bytes > topic_limit_bytes)
      return false;
    if (batching.pipelining) return true;
    // A full batch of large records could be one of fewer than five.
    if ((has_large_record_ || IsLarge(size_bytes, batching)) &&
        bytes_ + size_bytes > batching.batch_bytes)
      return false;
    if (records_ >= kRecordsThatBlock) return true;
    // So few records may be in flight, unless they still wait for a fuller batch.
    return flushes_at_start_ == batching.flushes &&
           batching.clock.Now() < start_ + batching.linger / 2;
  }

  // Call before the record is handed over.
  void Add(size_t size_bytes, const Batching& batching) {
    if (records_++ == 0) {
      bytes_ = 0;
      has_large_record_ = false;
      start_ = batching.clock.Now();
      flushes_at_start_ = batching.flushes;
    }
    bytes_ += size_bytes;
    has_large_record_ |= IsLarge(size_bytes, batching);
  }

  void Remove() {
    --records_;
    start_ = absl::InfinitePast();
  }

  bool idle() const { return records_ == 0; }

 private:
  static constexpr size_t kRecordsThatBlock = 5;

  static bool IsLarge(size_t size_bytes, const Batching& batching) {
    return size_bytes * kRecordsThatBlock > batching.batch_bytes;
  }

  size_t records_ = 0;  // Handed over, and not yet reported on.
  // The rest count from when the partition was last idle.
  size_t bytes_ = 0;
  bool has_large_record_ = false;
  absl::Time start_;
  uint64_t flushes_at_start_ = 0;
};

}  // namespace walpost

// Counts events on their way from the database to Kafka. The relay's thread writes, with no lock,
// clock or allocation in the steady state. Any thread may call the const methods.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "walpost/base/lsn.h"
#include "walpost/engine/ledger.h"

namespace walpost {

// A number that one thread writes and any reads. Writing costs what it does for a plain integer.
class Counter {
 public:
  int64_t get() const { return value_.load(std::memory_order_relaxed); }
  void Set(int64_t value) { value_.store(value, std::memory_order_relaxed); }
  void Add(int64_t amount = 1) { Set(get() + amount); }

 private:
  std::atomic<int64_t> value_ = 0;
};

// counts[i] holds the values above bounds[i - 1] and up to bounds[i]; the last holds the rest.
template <const auto& kBounds>
struct Distribution {
  static constexpr const auto& bounds = kBounds;

  void Add(int64_t value) {
    size_t i = 0;
    while (i < bounds.size() && value > bounds[i]) ++i;
    counts[i].Add();
    sum.Add(value);
  }

  int64_t count() const {
    int64_t all = 0;
    for (const Counter& each : counts) all += each.get();
    return all;
  }

  std::array<Counter, kBounds.size() + 1> counts;
  Counter sum;
};

inline constexpr std::array<int64_t, 15> kLatencyBoundsUs = {
    1'000,   2'500,     5'000,     10'000,    25'000,     50'000,     100'000,    250'000,
    500'000, 1'000'000, 2'500'000, 5'000'000, 15'000'000, 60'000'000, 600'000'000};
inline constexpr std::array<int64_t, 9> kSizeBoundsBytes = {
    128, 512, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20};

class EventMetrics {
 public:
  // Past this many pairs of topic and type, new types count as kOther; past twice as many, new
  // topics too. So does a type that is longer than kMaxTypeBytes.
  static constexpr size_t kMaxPairs = 500;
  static constexpr size_t kMaxTypeBytes = 100;
  static constexpr char kOther[] = "(other)";

  // The first five are those of Operation, in its order.
  enum Kind { kRead, kInsert, kUpdate, kDelete, kTruncate, kMessage, kBegin, kCommit, kKinds };

  struct Published {
    std::string topic;
    std::string type;
    int64_t events = 0;
    int64_t bytes = 0;
  };

  // What has been read and is not yet confirmed. Times are since 1970, and zero if nothing is.
  struct Pending {
    int64_t events = 0;
    int64_t oldest_commit_us = 0;
    int64_t waiting_since_us = 0;  // When the relay first tried to send the oldest.
  };

  // An event is in hand from Take() to Release(), which is when `type` must stay valid.
  void Take(Kind kind, absl::string_view type, int64_t commit_us, int64_t now_us);
  void Release(bool delivered);
  // A record of the event in hand went to the producer.
  void Sent(Ticket ticket, absl::string_view topic, size_t size_bytes);
  // Also takes the tickets of records that are no event.
  void Confirmed(Ticket ticket, int64_t now_us);
  // The producer is gone. What it had not confirmed stays pending until a later one gets on.
  void Abandon();
  // Nothing is pending any more: another relay has the slot, or this one is stopped.
  void Forget();
  void Acknowledged(Lsn lsn);

  std::vector<Published> published() const;
  Pending pending() const;
  int64_t seen(Kind kind) const { return seen_[kind].get(); }
  int64_t filtered() const { return filtered_.get(); }
  int64_t last_taken_us() const { return last_taken_us_.get(); }
  int64_t last_latency_us() const { return last_latency_us_.get(); }
  int64_t pending_bytes() const { return pending_bytes_.get(); }
  Lsn acknowledged() const { return {static_cast<uint64_t>(acknowledged_.get())}; }
  const Distribution<kLatencyBoundsUs>& latency_us() const { return latency_us_; }
  const Distribution<kSizeBoundsBytes>& size_bytes() const { return size_bytes_; }

 private:
  struct Series {
    std::string topic;
    std::string type;
    Counter events;
    Counter bytes;
  };
  struct Flight {
    Series* series = nullptr;  // Null once confirmed, and for a record that is no event.
    int64_t commit_us = 0;
    int64_t taken_us = 0;
    uint32_t size_bytes = 0;
    bool from_snapshot = false;
  };
  struct SharedPending {
    void Set(int64_t count, int64_t commit, int64_t since);
    Counter events;
    Counter commit_us;
    Counter since_us;
  };

  Series& SeriesOf(absl::string_view topic, absl::string_view type);
  Flight& FlightOf(uint64_t ticket) { return ring_[ticket & (ring_.size() - 1)]; }
  void Grow();

  Kind kind_ = kInsert;
  absl::string_view type_;
  bool sent_any_ = false;
  Series* latest_ = nullptr;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, Series*> index_;
  std::vector<Flight> ring_;  // By ticket, from first_ticket_ up to end_ticket_.
  uint64_t first_ticket_ = 0;
  uint64_t end_ticket_ = 0;

  mutable std::mutex mutex_;  // For adding to `series_`, and for other threads to read it.
  std::deque<Series> series_;
  SharedPending in_hand_;
  SharedPending in_flight_;
  SharedPending abandoned_;
  std::array<Counter, kKinds> seen_;
  Counter filtered_;
  Counter last_taken_us_;
  Counter last_latency_us_;
  Counter pending_bytes_;
  Counter acknowledged_;
  Distribution<kLatencyBoundsUs> latency_us_;
  Distribution<kSizeBoundsBytes> size_bytes_;
};

}  // namespace walpost

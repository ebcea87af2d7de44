#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "walpost/base/arena.h"
#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/ports/record_sink.h"
#include "walpost/ports/span_sink.h"
#include "walpost/transform/trace_options.h"

namespace walpost {

struct Event;

// Makes the spans of one session's sampled events, each the child of the one before:
//
//   db-log-write    from the commit until walpost reads the change
//   debezium-read   until its records are ready, which includes any hold
//   send TOPIC      one for each record, until Kafka confirms it or commits its transaction
//
// One thread.
class Tracer {
 public:
  // What the spans of unconfirmed records may take.
  static constexpr size_t kBudgetBytes = 1 << 20;

  Tracer(const Settings& settings, TraceOptions options, const Clock& clock, SpanSink& sink);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  // Ends the spans of all that is unconfirmed, as failed.
  ~Tracer();

  // Call it before each attempt to send `records`, which must be admitted. If the event is sampled,
  // the result is a copy of them in which `traceparent` names each record's own span, valid until
  // the next call. Otherwise it is `records`. Both arguments must outlive the attempt.
  std::span<const EncodedRecord> Begin(const Event& event, std::span<const EncodedRecord> records);
  // The next of those records has gone to the producer.
  void Sent(Ticket ticket);
  // Also takes the tickets of records that have no span. Not for those of a Kafka transaction.
  void Confirmed(Ticket ticket, int64_t now_us);
  // The Kafka transaction with all that was sent has committed.
  void Committed();

  // `records` are those that the event would have become, if it became any.
  void DeadLettered(const Event& event, std::span<const EncodedRecord> records);

 private:
  // The sampled event in hand.
  struct Traced {
    const Event* event = nullptr;
    TraceParent parent;  // Its span is zero if the trace starts here.
    absl::string_view trace_state;
    uint64_t read_span = 0;
    int64_t ready_us = 0;
  };
  // The span of a record that Kafka has yet to confirm.
  struct Sending {
    size_t memory_bytes() const { return sizeof(*this) + topic.size() + trace_state.size(); }

    TraceParent context;
    uint64_t parent = 0;
    int64_t start_us = 0;
    int64_t value_bytes = 0;
    std::string topic;
    std::string trace_state;
  };

  std::optional<Traced> Sample(const Event& event, std::span<const EncodedHeader> headers,
                               int64_t spans);
  EncodedRecord WithParent(EncodedRecord record, const TraceParent& parent);
  void OfferReading(const Traced& traced, absl::string_view error);
  void OfferSending(const Sending& sending, int64_t end_us, absl::string_view error);
  void EndAll(absl::string_view error);
  uint64_t NewId();

  const Settings& settings_;
  const TraceOptions options_;
  const Clock& clock_;
  SpanSink& sink_;
  const Sampler sampler_;
  std::mt19937_64 random_;
  Arena arena_;
  std::optional<Traced> traced_;
  std::vector<Sending> unsent_;  // Of `traced_`, by record.
  size_t next_unsent_ = 0;
  std::unordered_map<Ticket, Sending> unconfirmed_;
  size_t unconfirmed_bytes_ = 0;
};

}  // namespace walpost

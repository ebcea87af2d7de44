#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/otlp/collector_client.h"
#include "walpost/otlp/export_settings.h"
#include "walpost/ports/span_sink.h"

namespace walpost {

// Queues the spans of all connectors, and sends them in batches from a thread of its own. Its lock
// is never held during a call to the collector, so an offer does not wait for one.
class SpanExporter final : public SpanSink {
 public:
  // Of encoded spans. The batch that is being sent counts.
  static constexpr size_t kQueueBytes = 4 << 20;

  enum DropReason { kQueueFull, kUnreachable, kRefused, kDropReasons };
  struct Counts {
    int64_t exported = 0;
    int64_t queued = 0;
    std::array<int64_t, kDropReasons> dropped = {};
  };

  // As the process's OTEL_* variables say. Null if they leave export off.
  static absl::StatusOr<std::unique_ptr<SpanExporter>> FromEnvironment(const Clock& clock);
  // The exporter that exists, if one does. It must outlive every thread that asks.
  static SpanExporter* OfProcess();

  // It ignores `clock`'s stop request, since the last spans are made after that.
  SpanExporter(ExportSettings settings, const Clock& clock);
  // Gives what is queued one attempt, and waits a moment at most.
  ~SpanExporter() override;

  Sampler sampler() const override { return settings_.sampler; }
  uint64_t RandomSeed() override;
  bool HasRoom() const override { return has_room_.load(std::memory_order_relaxed); }
  void Offer(const Span& span) override;
  void CountDropped(int64_t spans) override;

  Counts counts() const;

 private:
  struct Batch {
    std::string spans;
    int64_t count = 0;
    absl::Time due;
  };
  // Asks for a stop once the exporter's last moment is up.
  class ClosingClock final : public Clock {
   public:
    explicit ClosingClock(const Clock& parent) : parent_(parent) {}
    void StopAt(absl::Time time) { stop_ns_ = absl::ToUnixNanos(time); }

    absl::Time Now() const override { return parent_.Now(); }
    int64_t WallTimeUs() const override { return parent_.WallTimeUs(); }
    void Sleep(absl::Duration duration) const override { parent_.Sleep(duration); }
    bool stop_requested() const override { return absl::ToUnixNanos(Now()) >= stop_ns_; }

   private:
    const Clock& parent_;
    std::atomic<int64_t> stop_ns_ = INT64_MAX;
  };

  void Loop();
  std::optional<Batch> AwaitBatch();
  CollectorClient::Answer SendWithRetries(const Batch& batch);
  void Settle(const Batch& batch, const CollectorClient::Answer& answer);
  // False, early, once the exporter is closing.
  bool Rest(absl::Duration duration);
  void Warn(absl::string_view trouble);
  bool IsFull(const Batch& batch) const;
  void NoteRoom();

  const ExportSettings settings_;
  ClosingClock clock_;
  std::atomic<bool> has_room_ = true;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Batch> queue_;  // All but the last are full.
  size_t queued_bytes_ = 0;
  Counts counts_;
  bool closing_ = false;

  // These are the thread's own.
  CollectorClient client_{settings_, clock_};
  absl::Time next_warning_ = absl::InfinitePast();
  bool warned_ = false;
  int64_t overflow_seen_ = 0;
  std::thread thread_;
};

}  // namespace walpost

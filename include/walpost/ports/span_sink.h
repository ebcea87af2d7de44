// Where finished spans go. No call waits or fails, and any thread may make it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "absl/strings/string_view.h"
#include "walpost/text/trace_parent.h"

namespace walpost {

// It borrows its texts, none of which may come from a payload, a key or a secret.
struct Span {
  enum class Kind { kInternal, kProducer };
  struct Attribute {
    absl::string_view name;
    std::variant<absl::string_view, int64_t> value;
  };

  TraceParent context;
  uint64_t parent = 0;            // Zero for the first span of a trace.
  bool parent_is_remote = false;  // The application made it.
  absl::string_view trace_state;
  absl::string_view name;
  Kind kind = Kind::kInternal;
  int64_t start_us = 0;  // Since 1970.
  int64_t end_us = 0;
  std::span<const Attribute> attributes;
  absl::string_view error;  // One word for what failed, if anything did.
};

// OpenTelemetry's built-in samplers.
struct Sampler {
  // `parent_sampled` is unset for a trace that starts here.
  bool Samples(TraceId trace, std::optional<bool> parent_sampled) const {
    if (follows_parent && parent_sampled) return *parent_sampled;
    // The low half counts as a signed number, so that a Java service with the same ratio agrees.
    const uint64_t magnitude = trace.low >> 63 ? 0 - trace.low : trace.low;
    return ratio >= 1 || static_cast<double>(magnitude) < ratio * 0x1p63;
  }

  bool follows_parent = true;
  double ratio = 1;
};

class SpanSink {
 public:
  virtual ~SpanSink() = default;

  virtual Sampler sampler() const = 0;
  // For ids, which must not repeat in another session or process.
  virtual uint64_t RandomSeed() = 0;

  // False while further spans would probably be dropped.
  virtual bool HasRoom() const = 0;
  // Copies the span, or counts it as dropped.
  virtual void Offer(const Span& span) = 0;
  // Counts sampled spans that were never made, for lack of room.
  virtual void CountDropped(int64_t spans) = 0;
};

}  // namespace walpost

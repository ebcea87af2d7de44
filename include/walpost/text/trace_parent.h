// The W3C's `traceparent`: "00-<trace id>-<span id>-<flags>", all in lower-case hex.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/strings/string_view.h"

namespace walpost {

inline constexpr absl::string_view kTraceParent = "traceparent";
inline constexpr absl::string_view kTraceState = "tracestate";

struct TraceId {
  friend bool operator==(const TraceId&, const TraceId&) = default;

  uint64_t high = 0;
  uint64_t low = 0;
};

struct TraceParent {
  static constexpr size_t kTextBytes = 55;
  static constexpr uint8_t kSampled = 1;
  static constexpr uint8_t kRandomId = 2;

  // A later version may go on after another hyphen.
  static std::optional<TraceParent> Parse(absl::string_view text);
  // Whether `text`, if it is valid at all, lacks kSampled. It reads one byte.
  static bool LooksUnsampled(absl::string_view text) {
    if (text.size() < kTextBytes) return false;
    const char digit = text[kTextBytes - 1];
    return (digit <= '9' ? digit - '0' : digit - 'a') % 2 == 0;
  }

  // As version 00.
  void Write(std::span<char, kTextBytes> out) const;

  TraceId trace;
  uint64_t span = 0;
  uint8_t flags = 0;
};

// Whether `text` is a list of KEY=VALUE in the W3C's alphabet, within the 512 bytes that it asks
// tracers to pass on.
bool IsTraceState(absl::string_view text);

}  // namespace walpost

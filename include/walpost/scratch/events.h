// The numbered events of `walpost drill` and `walpost bench`. No I/O.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace walpost {

inline constexpr int64_t kSmallestEventBytes = 64;
inline constexpr int64_t kLargestEventBytes = 500'000;
inline constexpr int64_t kMostScratchEvents = 5'000'000;
inline constexpr int64_t kMostScratchBytes = int64_t{2} << 30;

// How many events of this size one run may write.
int64_t MostEventsOf(int64_t size_bytes);
// Bad usage past that. `flags` are those to lower.
absl::Status CheckLoadIsBounded(double events, int64_t size_bytes, absl::string_view flags);

std::string KeyOfEvent(int64_t number, int keys);
// An order as JSON of exactly that size, whose random parts keep compression from flattering.
std::string PayloadOfEvent(int64_t number, int64_t size_bytes);
// -1 unless the record is one of these events, under its own key.
int64_t NumberOfEvent(absl::string_view key, absl::string_view value, int keys);

}  // namespace walpost

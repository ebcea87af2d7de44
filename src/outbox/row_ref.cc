#include "walpost/outbox/row_ref.h"

#include <array>
#include <charconv>

#include "walpost/base/status.h"

namespace walpost {

RowRef RowRef::Parse(absl::string_view text, uint16_t table) {
  // "leaf,(block,offset),xmin,cmin,time,sequence"; the last two may be empty.
  std::array<int64_t, 7> numbers = {0, 0, 0, 0, 0, kNoTime, kNoTime};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (int64_t& number : numbers) {
    if (at < end && *at == '(') ++at;
    at = std::from_chars(at, end, number).ptr;
    if (at < end && *at == ')') ++at;
    if (at < end) CHECK(*at++ == ',');
  }
  return {.time_us = numbers[5],
          .order = numbers[6] != kNoTime ? numbers[6] : numbers[5],
          .leaf = static_cast<uint32_t>(numbers[0]),
          .block = static_cast<uint32_t>(numbers[1]),
          .xmin = static_cast<uint32_t>(numbers[3]),
          .command = static_cast<uint32_t>(numbers[4]),
          .offset = static_cast<uint16_t>(numbers[2]),
          .table = table};
}

}  // namespace walpost

#include "walpost/text/trace_parent.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace walpost {
namespace {

constexpr absl::string_view kTraceDigits = "0123456789abcdef";
constexpr uint8_t kNoTraceDigit = 16;
constexpr auto kTraceDigitValues = [] {
  std::array<uint8_t, 256> values = {};
  values.fill(kNoTraceDigit);
  for (uint8_t i = 0; i < 16; ++i) values[kTraceDigits[i]] = i;
  return values;
}();

}  // namespace

std::optional<TraceParent> TraceParent::Parse(absl::string_view text) {
  if (text.size() < kTextBytes || text[2] != '-' || text[35] != '-' || text[52] != '-')
    return std::nullopt;
  uint8_t all_digits = 0;
  const auto read = [&](size_t start, size_t count) {
    uint64_t number = 0;
    for (size_t i = start; i < start + count; ++i) {
      const uint8_t digit = kTraceDigitValues[static_cast<uint8_t>(text[i])];
      all_digits |= digit;
      number = number << 4 | digit;
    }
    return number;
  };
  const uint64_t version = read(0, 2);
  const TraceParent parent = {
      {read(3, 16), read(19, 16)}, read(36, 16), static_cast<uint8_t>(read(53, 2))};
  const bool ends_well = text.size() == kTextBytes || (version != 0 && text[kTextBytes] == '-');
  if (all_digits >= kNoTraceDigit || version == 0xff || !ends_well || parent.trace == TraceId() ||
      parent.span == 0) {
    return std::nullopt;
  }
  return parent;
}

void TraceParent::Write(std::span<char, kTextBytes> out) const {
  const auto write = [&](size_t start, size_t count, uint64_t number) {
    for (size_t i = start + count; i-- > start; number >>= 4) out[i] = kTraceDigits[number & 15];
  };
  out[2] = out[35] = out[52] = '-';
  write(0, 2, 0);
  write(3, 16, trace.high);
  write(19, 16, trace.low);
  write(36, 16, span);
  write(53, 2, flags);
}

bool IsTraceState(absl::string_view text) {
  constexpr size_t kLongestBytes = 512;
  if (text.size() > kLongestBytes) return false;
  const auto fits_key = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || absl::StrContains("_-*/@", c);
  };
  const auto fits_value = [](char c) { return absl::ascii_isprint(c) && c != '='; };
  for (const absl::string_view member : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> pair =
        absl::StrSplit(member.substr(std::min(member.find_first_not_of(' '), member.size())),
                       absl::MaxSplits('=', 1));
    if (pair.first.empty() || pair.second.empty() || !absl::c_all_of(pair.first, fits_key) ||
        !absl::c_all_of(pair.second, fits_value)) {
      return false;
    }
  }
  return true;
}

}  // namespace walpost

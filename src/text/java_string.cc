#include "walpost/text/java_string.h"

#include <algorithm>
#include <bit>

namespace walpost {
namespace {

size_t Utf8Length(char lead) { return std::max(1, std::countl_one(static_cast<uint8_t>(lead))); }

uint32_t JavaHashCode(const Value& key) {
  if (key.kind() == Value::Kind::kInteger) return static_cast<uint32_t>(key.integer());
  return StringHashCode(key.text());
}

}  // namespace

void ForEachUtf16Unit(absl::string_view text, absl::FunctionRef<void(char16_t)> visit) {
  while (!text.empty()) {
    const size_t length = std::min({Utf8Length(text[0]), text.size(), size_t{4}});
    uint32_t point = static_cast<uint8_t>(text[0]) & (0xff >> length);
    for (const char byte : text.substr(1, length - 1)) point = point << 6 | (byte & 0x3f);
    if (point > 0xffff) {
      visit(static_cast<char16_t>(0xd7c0 + (point >> 10)));
      point = 0xdc00 | (point & 0x3ff);
    }
    visit(static_cast<char16_t>(point));
    text.remove_prefix(length);
  }
}

uint32_t StringHashCode(absl::string_view text) {
  uint32_t hash = 0;
  ForEachUtf16Unit(text, [&hash](char16_t unit) { hash = hash * 31 + unit; });
  return hash;
}

absl::string_view Utf16Prefix(absl::string_view text, size_t units) {
  size_t end = 0;
  while (end < text.size()) {
    const size_t length = Utf8Length(text[end]);
    const size_t needed = length == 4 ? 2 : 1;
    if (needed > units) break;
    units -= needed;
    end += length;
  }
  return text.substr(0, end);
}

std::span<const Value> InHashMapOrder(std::span<const Value> pairs, Arena& arena, size_t capacity) {
  const size_t count = pairs.size() / 2;
  size_t buckets = std::bit_ceil(capacity);
  while (count > buckets * 3 / 4) buckets *= 2;

  // A bucket keeps its entries in order of arrival, so the index breaks ties.
  const std::span<uint64_t> ranks = arena.Allocate<uint64_t>(count);
  for (size_t i = 0; i < count; ++i) {
    const uint32_t hash = JavaHashCode(pairs[2 * i]);
    ranks[i] = ((hash ^ hash >> 16) & (buckets - 1)) << 32 | i;
  }
  std::sort(ranks.begin(), ranks.end());

  const std::span<Value> ordered = arena.Allocate<Value>(2 * count);
  for (size_t i = 0; i < count; ++i) {
    std::copy_n(&pairs[2 * (ranks[i] & 0xffffffff)], 2, &ordered[2 * i]);
  }
  return ordered;
}

}  // namespace walpost

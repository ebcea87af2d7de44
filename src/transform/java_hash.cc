#include "walpost/transform/java_hash.h"

#include <array>
#include <bit>
#include <cmath>

#include "walpost/text/java_string.h"
#include "walpost/transform/conversion.h"

namespace walpost {
namespace {

uint32_t FoldedHalves(uint64_t bits) { return static_cast<uint32_t>(bits ^ (bits >> 32)); }

// BigInteger hashes the 32-bit words of its magnitude from the highest down, and then takes the
// sign. The sum is linear, so it can be made from the lowest byte up, negating on the way.
uint32_t UnscaledHashCode(absl::string_view bytes) {
  const bool negative = !bytes.empty() && static_cast<int8_t>(bytes.front()) < 0;
  uint32_t hash = 0;
  uint32_t weight = 1;
  uint32_t carry = 1;
  for (size_t i = 0; i < bytes.size(); ++i) {
    uint32_t byte = static_cast<uint8_t>(bytes[bytes.size() - 1 - i]);
    if (negative) {
      byte = (byte ^ 0xff) + carry;
      carry = byte >> 8;
    }
    hash += weight * ((byte & 0xff) << (8 * (i % 4)));
    if (i % 4 == 3) weight *= 31;
  }
  return negative ? 0 - hash : hash;
}

uint32_t BytesHashCode(const Schema& schema, absl::string_view bytes) {
  if (const std::optional<int> scale = schema.DecimalScale())
    return 31 * UnscaledHashCode(bytes) + *scale;
  uint32_t hash = 1;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
    hash = 31 * hash + static_cast<int8_t>(*byte);
  return hash;
}

uint32_t ItemsHashCode(const Schema& schema, std::span<const Value> items) {
  uint32_t hash = schema.keys ? 0 : 1;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!schema.keys) {
      hash = 31 * hash + JavaHashCode(*schema.items, items[i]);
    } else if (i % 2 == 1) {
      hash += JavaHashCode(*schema.keys, items[i - 1]) ^ JavaHashCode(*schema.items, items[i]);
    }
  }
  return hash;
}

uint64_t Avalanche(uint64_t bits) {
  for (const uint64_t multiplier : {0xff51afd7ed558ccdULL, 0xc4ceb9fe1a85ec53ULL})
    bits = (bits ^ (bits >> 33)) * multiplier;
  return bits ^ (bits >> 33);
}

uint32_t MurmurOfBytes(absl::string_view bytes) {
  constexpr uint64_t kSeed = 9001;
  constexpr size_t kBlockBytes = 16;
  uint64_t low = 0x9368e53c2f6af274 ^ kSeed;
  uint64_t high = 0x586dcd208f7cd3fd ^ kSeed;
  std::array<uint64_t, 2> factors = {0x87c37b91114253d5, 0x4cf5ad432745937f};
  for (size_t start = 0; start < bytes.size(); start += kBlockBytes) {
    const absl::string_view block = bytes.substr(start, kBlockBytes);
    std::array<uint64_t, 2> words = {};
    for (size_t i = 0; i < block.size(); ++i) {
      // The bytes of a last, short block keep their sign.
      const int64_t byte = block.size() < kBlockBytes ? int64_t{static_cast<int8_t>(block[i])}
                                                      : int64_t{static_cast<uint8_t>(block[i])};
      words[i / 8] ^= static_cast<uint64_t>(byte) << (8 * (i % 8));
    }
    low = (low ^ (std::rotl(words[0] * factors[0], 23) * factors[1])) + high;
    high = (std::rotl(high, 41) ^ (std::rotl(words[1] * factors[1], 23) * factors[0])) + low;
    low = low * 3 + 0x52dce729;
    high = high * 3 + 0x38495ab5;
    factors = {factors[0] * 5 + 0x7b7d159c, factors[1] * 5 + 0x6bce6396};
  }
  high ^= bytes.size();
  return static_cast<uint32_t>((Avalanche(low + high) + Avalanche(low + 2 * high)) >> 32);
}

}  // namespace

bool HasStableHashCode(const Schema& schema) {
  return schema.type < Type::kStruct && (!schema.items || HasStableHashCode(*schema.items));
}

uint32_t JavaHashCode(const Schema& schema, const Value& value) {
  if (value.is_null()) return 0;
  if (const std::optional<int64_t> unit_ms = ConnectTimeUnitMs(schema))
    return FoldedHalves(value.integer() * *unit_ms);
  switch (schema.type) {
    case Type::kBoolean:
      return value.boolean() ? 1231 : 1237;
    case Type::kInt64:
      return FoldedHalves(value.integer());
    case Type::kFloat32:
      if (std::isnan(value.real())) return 0x7fc00000;
      return std::bit_cast<uint32_t>(static_cast<float>(value.real()));
    case Type::kFloat64:
      if (std::isnan(value.real())) return 0x7ff80000;
      return FoldedHalves(std::bit_cast<uint64_t>(value.real()));
    case Type::kString:
      return StringHashCode(value.text());
    case Type::kBytes:
      return BytesHashCode(schema, value.text());
    case Type::kArray:
    case Type::kMap:
      return ItemsHashCode(schema, value.items());
    default:
      return static_cast<uint32_t>(value.integer());
  }
}

uint32_t DebeziumMurmur(const Schema& schema, const Value& value) {
  if (schema.type == Type::kString) return MurmurOfBytes(value.text());
  const uint32_t code = JavaHashCode(schema, value);
  std::array<char, 4> bytes = {};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(code >> (8 * i));
  return MurmurOfBytes({bytes.data(), bytes.size()});
}

}  // namespace walpost

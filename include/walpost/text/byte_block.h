// Looks at 32 bytes at a time, with only the instructions that every x86-64 and arm64 has.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace walpost {

using ByteLanes = uint8_t __attribute__((vector_size(16)));

// Bit i is set if lane i is. Each lane is 0x00 or 0xff, as a comparison leaves it.
inline uint32_t PortableLaneBits(ByteLanes lanes) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t words[2];
  std::memcpy(words, &lanes, sizeof(words));
  const auto gather = [](uint64_t word) {
    return static_cast<uint32_t>(((word & 0x8040201008040201) * 0x0101010101010101) >> 56);
  };
  return gather(words[0]) | gather(words[1]) << 8;
}

inline uint32_t LaneBits(ByteLanes lanes) {
#ifdef __SSE2__
  return _mm_movemask_epi8(std::bit_cast<__m128i>(lanes));
#else
  return PortableLaneBits(lanes);
#endif
}

class ByteBlock {
 public:
  static constexpr size_t kBytes = 32;

  explicit ByteBlock(const char* bytes) {
    std::memcpy(&low_, bytes, sizeof(low_));
    std::memcpy(&high_, bytes + sizeof(low_), sizeof(high_));
  }

  // Bit i is set if byte i passes `test`, which compares ByteLanes.
  template <typename Test>
  uint32_t Where(Test test) const {
    return LaneBits(std::bit_cast<ByteLanes>(test(low_))) |
           LaneBits(std::bit_cast<ByteLanes>(test(high_))) << 16;
  }

 private:
  ByteLanes low_;
  ByteLanes high_;
};

}  // namespace walpost

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace walpost {

// Reads big-endian fields from a buffer that it borrows. A read past the end yields zero or an
// empty view and sets overrun(), so a parser checks once, before it uses what it read.
class ByteReader {
 public:
  explicit ByteReader(absl::string_view bytes) : rest_(bytes) {}

  uint8_t ReadU8() { return ReadInteger<uint8_t>(); }
  uint16_t ReadU16() { return ReadInteger<uint16_t>(); }
  uint32_t ReadU32() { return ReadInteger<uint32_t>(); }
  uint64_t ReadU64() { return ReadInteger<uint64_t>(); }

  absl::string_view ReadBytes(size_t size_bytes) {
    if (size_bytes > rest_.size()) [[unlikely]] {
      overrun_ = true;
      rest_ = {};
      return {};
    }
    const absl::string_view bytes(rest_.data(), size_bytes);
    rest_.remove_prefix(size_bytes);
    return bytes;
  }

  // Bytes that follow their 32-bit length.
  absl::string_view ReadSizedBytes() { return ReadBytes(ReadU32()); }

  // Text up to a zero byte, which is consumed too.
  absl::string_view ReadString() {
    const absl::string_view text = ReadBytes(rest_.find('\0'));
    ReadU8();
    return text;
  }

  size_t remaining_bytes() const { return rest_.size(); }
  bool overrun() const { return overrun_; }

 private:
  template <typename T>
  T ReadInteger() {
    const absl::string_view bytes = ReadBytes(sizeof(T));
    if (bytes.empty()) return 0;
    T value = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(T); ++i) value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return value;
  }

  absl::string_view rest_;
  bool overrun_ = false;
};

}  // namespace walpost

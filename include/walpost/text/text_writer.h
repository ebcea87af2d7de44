#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"

namespace walpost {

// Builds a text in an arena, where it stays until the arena is reset.
class TextWriter {
 public:
  explicit TextWriter(Arena& arena) : arena_(arena) {}

  // The end of the text, with room for `size_bytes` more. Commit() says how much was written.
  char* Reserve(size_t size_bytes) {
    if (size_bytes > static_cast<size_t>(limit_ - end_)) Grow(size_bytes);
    return end_;
  }
  void Commit(char* end) { end_ = end; }

  void Append(char byte) {
    *Reserve(1) = byte;
    ++end_;
  }
  void Append(absl::string_view text) {
    Commit(std::copy(text.begin(), text.end(), Reserve(text.size())));
  }
  void AppendInteger(int64_t value);
  void AppendBase64(absl::string_view bytes);

  // As Java prints them; see java_text.h.
  void AppendFloat(float value);
  void AppendDouble(double value);
  void AppendDecimal(absl::string_view unscaled, int scale);

  void Truncate(size_t size_bytes) { end_ = begin_ + size_bytes; }

  size_t size() const { return end_ - begin_; }
  absl::string_view text() const { return {begin_ == nullptr ? "" : begin_, size()}; }
  Arena& arena() const { return arena_; }

 private:
  void Grow(size_t size_bytes);

  Arena& arena_;
  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace walpost

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/strings/string_view.h"

namespace walpost {

// Scratch memory for one change. Once it has grown to fit the changes at hand, it allocates no
// more.
class Arena {
 public:
  // A block that is larger is freed at the next Reset().
  static constexpr size_t kRetainedBytes = 1 << 20;

  // `count` default-initialised objects, valid until Reset().
  template <typename T>
  std::span<T> Allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    T* first = reinterpret_cast<T*>(AllocateBytes(count * sizeof(T)));
    std::uninitialized_default_construct_n(first, count);
    return {first, count};
  }

  // A copy of `text`, valid until Reset().
  absl::string_view Copy(absl::string_view text);

  // Keeps `text` valid past Reset(), for as long as the result lives. Null unless it lies in a
  // block of this arena that is too large to be used again.
  std::shared_ptr<const void> Share(absl::string_view text) const;

  // Ends the life of everything handed out. Memory taken for an unusually large change is freed.
  void Reset() {
    used_bytes_ = 0;
    if (!full_blocks_.empty() || block_.size_bytes > kRetainedBytes) Consolidate();
  }

 private:
  static constexpr size_t kAlignment = 8;

  struct Block {
    std::shared_ptr<char[]> bytes;
    size_t size_bytes = 0;
  };

  char* AllocateBytes(size_t size_bytes) {
    size_bytes = (size_bytes + kAlignment - 1) & ~(kAlignment - 1);
    if (size_bytes >= block_.size_bytes - used_bytes_) Grow(size_bytes);
    char* start = block_.bytes.get() + used_bytes_;
    used_bytes_ += size_bytes;
    return start;
  }
  void Grow(size_t size_bytes);
  void Consolidate();

  Block block_;
  size_t used_bytes_ = 0;
  std::vector<Block> full_blocks_;
};

}  // namespace walpost

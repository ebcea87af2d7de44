#include "walpost/base/arena.h"

#include <algorithm>

namespace walpost {

absl::string_view Arena::Copy(absl::string_view text) {
  char* copy = AllocateBytes(text.size());
  std::copy(text.begin(), text.end(), copy);
  return {copy, text.size()};
}

void Arena::Grow(size_t size_bytes) {
  constexpr size_t kFirstBlockBytes = 256;
  if (block_) full_blocks_.push_back(std::move(block_));
  block_bytes_ = std::max(
      {kFirstBlockBytes, size_bytes + kAlignment, std::min(2 * block_bytes_, kRetainedBytes)});
  block_ = std::make_unique_for_overwrite<char[]>(block_bytes_);
  used_bytes_ = 0;
}

void Arena::Consolidate() {
  full_blocks_.clear();
  if (block_bytes_ <= kRetainedBytes) return;
  block_.reset();
  block_bytes_ = 0;
}

}  // namespace walpost

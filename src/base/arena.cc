#include "walpost/base/arena.h"

#include <algorithm>
#include <functional>

namespace walpost {

absl::string_view Arena::Copy(absl::string_view text) {
  char* copy = AllocateBytes(text.size());
  std::copy(text.begin(), text.end(), copy);
  return {copy, text.size()};
}

std::shared_ptr<const void> Arena::Share(absl::string_view text) const {
  const auto holds = [&](const Block& block) {
    const char* start = block.bytes.get();
    return block.size_bytes > kRetainedBytes && std::less_equal<>()(start, text.data()) &&
           std::less<>()(text.data(), start + block.size_bytes);
  };
  if (holds(block_)) return block_.bytes;
  const auto found = std::find_if(full_blocks_.begin(), full_blocks_.end(), holds);
  return found == full_blocks_.end() ? nullptr : found->bytes;
}

void Arena::Grow(size_t size_bytes) {
  constexpr size_t kFirstBlockBytes = 256;
  const size_t block_bytes = std::max(
      {kFirstBlockBytes, size_bytes + kAlignment, std::min(2 * block_.size_bytes, kRetainedBytes)});
  if (block_.bytes) full_blocks_.push_back(std::move(block_));
  block_ = {std::make_unique_for_overwrite<char[]>(block_bytes), block_bytes};
  used_bytes_ = 0;
}

void Arena::Consolidate() {
  full_blocks_.clear();
  if (block_.size_bytes > kRetainedBytes) block_ = {};
}

}  // namespace walpost

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace walpost {

// A Bloom filter of hashes, in 4 MiB however many there are.
class KeyFilter {
 public:
  void Add(uint64_t hash) {
    bits_.resize(kBits);
    for (const int shift : kShifts) bits_[(hash >> shift) % kBits] = true;
  }

  // Never false for one that was added.
  bool MayHave(uint64_t hash) const {
    for (const int shift : kShifts) {
      if (bits_.empty() || !bits_[(hash >> shift) % kBits]) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kBits = size_t{1} << 25;
  static constexpr int kShifts[] = {0, 19, 39};

  std::vector<bool> bits_;
};

}  // namespace walpost

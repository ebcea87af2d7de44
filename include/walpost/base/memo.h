#pragma once

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace walpost {

// Remembers results by a text that comes from users' data, and so forgets them all when they reach
// 2 MiB. A result is valid until the next Add().
template <typename T>
class Memo {
 public:
  const T* Find(absl::string_view key) const {
    const auto found = results_.find(key);
    return found == results_.end() ? nullptr : &found->second;
  }

  // `heap_bytes` is what `result` owns outside itself.
  const T* Add(absl::string_view key, T result, size_t heap_bytes = 0) {
    if (size_bytes_ > kLimitBytes) {
      results_.clear();
      size_bytes_ = 0;
    }
    size_bytes_ += sizeof(std::string) + key.size() + sizeof(T) + heap_bytes;
    return &results_.insert_or_assign(std::string(key), std::move(result)).first->second;
  }

  size_t size() const { return results_.size(); }

 private:
  static constexpr size_t kLimitBytes = 2 << 20;

  absl::flat_hash_map<std::string, T> results_;
  size_t size_bytes_ = 0;
};

}  // namespace walpost

// Sorting more items than fit in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/status.h"

namespace walpost {

// A nameless file in TMPDIR, made when it is first written to.
class SpillFile {
 public:
  SpillFile() = default;
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  absl::Status Append(std::span<const std::byte> bytes);
  absl::Status Read(uint64_t offset, std::span<std::byte> bytes) const;
  uint64_t size_bytes() const { return size_bytes_; }

 private:
  int descriptor_ = -1;
  uint64_t size_bytes_ = 0;
};

// Add the items, call Finish(), and take them in the order of their operator<.
template <typename T>
class SpillSorter {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit SpillSorter(size_t memory_bytes = 4 << 20) : capacity_(memory_bytes / sizeof(T)) {}

  absl::Status Add(const T& item) {
    if (items_.size() == capacity_) RETURN_IF_ERROR(Spill());
    if (items_.empty()) items_.reserve(capacity_);
    items_.push_back(item);
    ++size_;
    return absl::OkStatus();
  }

  uint64_t size() const { return size_; }

  absl::Status Finish() {
    if (!runs_.empty()) {
      RETURN_IF_ERROR(Spill());
      items_.shrink_to_fit();
    } else if (!items_.empty()) {
      std::sort(items_.begin(), items_.end());
      runs_.push_back({.items = std::move(items_)});
    }
    for (Run& run : runs_) {
      if (run.items.empty()) RETURN_IF_ERROR(Refill(run));
      heap_.push_back(&run);
    }
    std::make_heap(heap_.begin(), heap_.end(), IsLater);
    return absl::OkStatus();
  }

  // The least item left, valid until Pop(). Null at the end.
  const T* front() const { return heap_.empty() ? nullptr : &heap_.front()->front(); }

  absl::Status Pop() {
    std::pop_heap(heap_.begin(), heap_.end(), IsLater);
    Run& run = *heap_.back();
    if (++run.next == run.items.size()) RETURN_IF_ERROR(Refill(run));
    if (run.items.empty()) {
      heap_.pop_back();
    } else {
      std::push_heap(heap_.begin(), heap_.end(), IsLater);
    }
    return absl::OkStatus();
  }

 private:
  struct Run {
    const T& front() const { return items[next]; }

    uint64_t offset = 0;  // Of what is still in the file.
    size_t unread = 0;
    std::vector<T> items;
    size_t next = 0;
  };

  static bool IsLater(const Run* a, const Run* b) { return b->front() < a->front(); }

  absl::Status Spill() {
    std::sort(items_.begin(), items_.end());
    runs_.push_back({.offset = file_.size_bytes(), .unread = items_.size()});
    RETURN_IF_ERROR(file_.Append(std::as_bytes(std::span(items_))));
    items_.clear();
    return absl::OkStatus();
  }

  // The runs share the memory that one took.
  absl::Status Refill(Run& run) {
    constexpr size_t kFewestItems = 16;
    run.items.resize(std::min(run.unread, std::max(kFewestItems, capacity_ / runs_.size())));
    RETURN_IF_ERROR(file_.Read(run.offset, std::as_writable_bytes(std::span(run.items))));
    run.offset += run.items.size() * sizeof(T);
    run.unread -= run.items.size();
    run.next = 0;
    return absl::OkStatus();
  }

  size_t capacity_;
  uint64_t size_ = 0;
  std::vector<T> items_;
  SpillFile file_;
  std::vector<Run> runs_;
  std::vector<Run*> heap_;
};

}  // namespace walpost

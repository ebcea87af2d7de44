#pragma once

#include <cstdint>
#include <limits>
#include <tuple>

namespace walpost {

// One version of one row, by where it lies. It takes a few bytes whatever the table's key is, and
// finds nothing once the row has been updated, deleted or moved.
//
// A ctid alone would name another row as soon as its place is reused, which is why xmin is part of
// it. That is still not enough: VACUUM FULL and CLUSTER move rows and keep their xmin, so a row may
// land on the place of another from the same transaction. Such a rewrite always makes a new file.
struct RowRef {
  static constexpr int64_t kNoTime = std::numeric_limits<int64_t>::min();

  bool has_time() const { return time_us != kNoTime; }

  // Table by table, in the order of writing.
  friend bool operator<(const RowRef& a, const RowRef& b) {
    return std::tie(a.table, a.order, a.command, a.leaf, a.block, a.offset) <
           std::tie(b.table, b.order, b.command, b.leaf, b.block, b.offset);
  }

  int64_t time_us = kNoTime;  // Since 1970.
  int64_t order = 0;          // Its sequence number, or else its time.
  uint32_t leaf = 0;          // The table or partition that holds it.
  uint32_t file = 0;          // The leaf's relfilenode.
  uint32_t block = 0;
  uint32_t xmin = 0;
  uint32_t command = 0;
  uint16_t offset = 0;
  uint16_t table = 0;  // OutboxTable::index.
};

}  // namespace walpost

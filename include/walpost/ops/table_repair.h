// Fixes the keys that a comparison of plain tables has found.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ops/detail_file.h"
#include "walpost/ops/outbox.h"
#include "walpost/ops/table_comparison.h"

namespace walpost {

// The relay sends missing and stale rows itself, as a backfill, since only it can order them with
// the stream. A surplus key has no row to backfill, so its delete goes out from here, guarded.
class TableRepair : private ReplaySource {
 public:
  // The arguments must outlive it.
  TableRepair(Outbox& outbox, const LayoutContext& context, const TableComparison& comparison)
      : outbox_(outbox), context_(context), comparison_(comparison) {}

  absl::Status Add(const KeyFinding& finding);
  int64_t rows() const { return static_cast<int64_t>(rows_.size()); }
  int64_t deletes() const { return static_cast<int64_t>(deletes_.size()); }

  // Returns the number of keys that need no more repair.
  absl::StatusOr<int64_t> Run(const ProgressListener& progress);
  std::vector<std::string> Notes() const;

 private:
  struct Item {
    friend bool operator<(const Item& a, const Item& b) {
      return a.table != b.table ? a.table < b.table : a.place < b.place;
    }

    uint64_t place = 0;
    uint32_t table = 0;
    int32_t partition = 0;
  };

  absl::StatusOr<Feed::Pumped> Pump(size_t most_events, ReplayOutput& out) override;
  // Whether a table yields a delete with this surplus key. It sets `table` and `old_row_`. `names`
  // are KeyFinding::names and then the topic.
  absl::StatusOr<bool> FindOldRow(const std::vector<std::string>& names, uint32_t& table);
  Output Delete(const PlannedTable& table) const;
  absl::StatusOr<int64_t> Backfill(const ProgressListener& progress);

  Outbox& outbox_;
  const LayoutContext& context_;
  const TableComparison& comparison_;
  DetailFile details_;
  SpillSorter<Item> rows_{1 << 20};
  SpillSorter<Item> deletes_{1 << 20};
  std::vector<std::string> key_texts_;
  std::vector<Cell> old_row_;  // It borrows from those.
  int64_t without_lookup_ = 0;
  int64_t without_delete_ = 0;
  int64_t changed_ = 0;
};

}  // namespace walpost

#pragma once

#include <functional>

#include "tests/unit/feed/fake_outbox.h"
#include "walpost/ports/outbox_pruner.h"
#include "walpost/ports/outbox_reader.h"

namespace walpost {

// Reads and prunes a FakeOutbox, whose tables it takes for the partitions of one.
class FakeOutboxReader : public OutboxReader, public OutboxPruner {
 public:
  explicit FakeOutboxReader(FakeOutbox& outbox) : outbox_(outbox) {}

  absl::Status Scan(const OutboxTable& /*table*/, const RowFilter& filter,
                    const SentRowsPredicate& sent, ScanVisitor visit) override {
    RETURN_IF_ERROR(before_call("scan"));
    CHECK(filter.choices.empty());
    using enum SentRowsPredicate::Kind;
    for (const RowRef& ref : outbox_.Refs()) {
      const FakeRow& row = *outbox_.Find(ref);
      const bool is_sent = sent.kind == kAll || (sent.kind == kBeforeXid && row.xmin < sent.xid) ||
                           (sent.kind == kMarked && row.mark != PollMark::kPending);
      if (filter.range.Contains(ref.time_us))
        RETURN_IF_ERROR(visit(ref, is_sent, FakeOutbox::CellsOf(row)));
    }
    return absl::OkStatus();
  }

  absl::Status Fetch(const OutboxTable& /*table*/, std::span<const RowRef> rows,
                     RowVisitor visit) override {
    RETURN_IF_ERROR(before_call("fetch"));
    std::vector<std::pair<RowRef, FakeRow>> snapshot;
    for (const RowRef& ref : rows) {
      if (const FakeRow* row = outbox_.Find(ref)) snapshot.emplace_back(ref, *row);
    }
    for (const auto& [ref, row] : snapshot) RETURN_IF_ERROR(visit(ref, FakeOutbox::CellsOf(row)));
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<std::vector<KeptCell>>> FindRow(
      const OutboxTable& table, const std::vector<KeptCell>& values) override {
    RETURN_IF_ERROR(before_call("find row"));
    for (const RowRef& ref : outbox_.Refs()) {
      std::vector<KeptCell> row;
      for (const Cell& cell : FakeOutbox::CellsOf(*outbox_.Find(ref)))
        row.push_back({table.table.columns[row.size()].name, std::string(cell.text)});
      const auto has = [&](const KeptCell& value) { return std::ranges::count(row, value) > 0; };
      if (std::ranges::all_of(values, has)) return row;
    }
    return std::nullopt;
  }

  absl::Status ScanMarks(const OutboxTable& /*table*/, const TimeRange& range,
                         absl::FunctionRef<absl::Status(const RowRef&, PollMark)> visit) override {
    for (const RowRef& ref : outbox_.Refs()) {
      if (range.Contains(ref.time_us)) RETURN_IF_ERROR(visit(ref, outbox_.Find(ref)->mark));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<OldPartition>> FindOldPartitions(const OutboxTable& /*table*/,
                                                              int64_t /*before_us*/) override {
    return old_partitions;
  }

  absl::StatusOr<bool> HoldsOnly(const OutboxTable& /*table*/, const OldPartition& partition,
                                 const RowSum& sum) override {
    RowSum now;
    for (const RowRef& ref : outbox_.tables.at(partition.oid).Refs())
      now = {now.rows + 1, now.xmins + ref.xmin};
    return now == sum;
  }

  absl::StatusOr<bool> DropIfHoldsOnly(const OutboxTable& table, const OldPartition& partition,
                                       const RowSum& sum) override {
    RETURN_IF_ERROR(before_call("drop"));
    ASSIGN_OR_RETURN(const bool same, HoldsOnly(table, partition, sum));
    if (same) outbox_.tables.erase(partition.oid);
    return same;
  }

  absl::StatusOr<int64_t> Delete(const OutboxTable& /*table*/,
                                 std::span<const RowRef> rows) override {
    RETURN_IF_ERROR(before_call("delete"));
    int64_t deleted = 0;
    for (const RowRef& ref : rows) {
      if (outbox_.Find(ref) == nullptr) continue;
      outbox_.Delete(ref);
      ++deleted;
    }
    return deleted;
  }

  // Is told each call's name, and may fail it.
  std::function<absl::Status(absl::string_view call)> before_call = [](absl::string_view) {
    return absl::OkStatus();
  };
  std::vector<OldPartition> old_partitions;

 private:
  FakeOutbox& outbox_;
};

}  // namespace walpost

#include <deque>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tests/simulation/fake_catalog.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/catalog/table_builder.h"

namespace walpost::simulation {
namespace {

XidSnapshot SnapshotAt(const World& world, Lsn as_of) {
  uint32_t next = 1;
  for (const Transaction& transaction : world.database.wal) {
    if (transaction.end <= as_of) next = transaction.witness.xid + 1;
  }
  return XidSnapshot::Before(next);
}

struct PlacedRow {
  uint64_t place;  // In the order of writing.
  OutboxRow row;
};

std::deque<PlacedRow> RowsAt(const World& world, Lsn as_of, uint32_t oid,
                             const ScanRequest& request, uint64_t after) {
  std::deque<PlacedRow> rows;
  const auto& tables = world.database.schema.tables;
  for (const Transaction& transaction : world.database.wal) {
    const uint32_t xid = transaction.witness.xid;
    const bool in_part =
        request.part == ScanRequest::Part::kAll ||
        request.boundary.Sees(xid) == (request.part == ScanRequest::Part::kSeenByBoundary);
    uint64_t place = uint64_t{xid} << 16;
    for (const OutboxRow& row : transaction.rows) {
      const auto table = tables.find(row.table);
      const bool holds_it =
          table != tables.end() && (row.table == oid || table->second.listed.parent == oid);
      if (++place > after && holds_it && in_part && !row.deleted_at_once &&
          transaction.end <= as_of)
        rows.push_back({place, row});
    }
  }
  return rows;
}

// Like the real one of an outbox, it has one chunk.
class FakeScan : public TableScan {
 public:
  FakeScan(World& world, Call call, Table table, ScanRequest request, std::optional<Lsn> anchor)
      : world_(world),
        call_(std::move(call)),
        table_(std::move(table)),
        request_(std::move(request)),
        anchor_(anchor) {
    if (!request_.from.after.empty() && !absl::SimpleAtoi(request_.from.after[0], &after_))
      after_ = 0;
  }

  const Table& table() const override { return table_; }
  const std::vector<std::string>& order_columns() const override { return columns_; }
  bool can_start_chunk() const override { return !started_; }

  absl::StatusOr<std::optional<ChunkMoment>> StartChunk() override {
    RETURN_IF_ERROR(call_());
    started_ = true;
    const Lsn as_of = anchor_.value_or(world_.database.wal_end());
    rows_ = RowsAt(world_, as_of, table_.oid, request_, after_);
    return ChunkMoment{SnapshotAt(world_, as_of), as_of};
  }

  absl::Status Gather() override { return call_(); }

  absl::StatusOr<Next> Read(absl::Duration /*timeout*/) override {
    RETURN_IF_ERROR(call_());
    if (suspended_) return RestartSession();
    // Reading is slow at times, so that checkpoints fall inside a table.
    if (!started_ || world_.OneIn(3)) {
      world_.now += absl::Milliseconds(world_.OneIn(2) ? 300 : 0);
      return Next::kPending;
    }
    if (rows_.empty()) return std::exchange(ended_, true) ? Next::kTableEnd : Next::kChunkEnd;
    cells_ = CellsOf(rows_.front().row);
    return Next::kRow;
  }

  std::span<const Cell> row() const override { return cells_; }
  uint32_t row_xmin() const override { return rows_.front().place >> 16; }
  bool row_is_last() const override { return rows_.size() == 1; }
  void RowIsDone() override {
    after_ = rows_.front().place;
    rows_.pop_front();
  }
  ScanPosition position() const override { return {.after = {absl::StrCat(after_)}}; }
  void Suspend() override { suspended_ = true; }

 private:
  World& world_;
  Call call_;
  Table table_;
  ScanRequest request_;
  std::optional<Lsn> anchor_;
  std::vector<std::string> columns_;
  std::deque<PlacedRow> rows_;
  std::vector<Cell> cells_;
  uint64_t after_ = 0;
  bool started_ = false;
  bool ended_ = false;
  bool suspended_ = false;
};

class FakeSnapshotReader : public SnapshotReader {
 public:
  FakeSnapshotReader(World& world, Call call) : world_(world), call_(std::move(call)) {}

  absl::StatusOr<XidSnapshot> Anchor(const std::string& exported_name) override {
    RETURN_IF_ERROR(call_());
    const Lsn as_of = Lsn::Parse(exported_name).value_or(world_.database.wal_end());
    anchor_ = as_of;
    return SnapshotAt(world_, as_of);
  }
  bool is_anchored() const override { return anchor_.has_value(); }
  void Release() override { anchor_.reset(); }

  absl::StatusOr<std::unique_ptr<TableScan>> Open(const Inventory& /*inventory*/,
                                                  const Inventory::Captured& captured,
                                                  const ScanRequest& request) override {
    RETURN_IF_ERROR(call_());
    const auto found = world_.database.schema.tables.find(captured.table.oid);
    if (found == world_.database.schema.tables.end() ||
        found->second.listed.name != captured.table.name || (request.as_of_anchor && !anchor_)) {
      return RestartSession();
    }
    return std::make_unique<FakeScan>(
        world_, call_,
        CurrentTable(found->second.facts, captured.table, captured.reported, /*for_snapshot=*/true),
        request, request.as_of_anchor ? anchor_ : std::nullopt);
  }

  absl::StatusOr<bool> HasRows(const Inventory& /*inventory*/, const Inventory::Captured& captured,
                               const ScanRequest& /*request*/) override {
    RETURN_IF_ERROR(call_());
    return !RowsAt(world_, world_.database.wal_end(), captured.table.oid, {}, 0).empty();
  }

  absl::StatusOr<XidSnapshot> Now() override {
    RETURN_IF_ERROR(call_());
    return SnapshotAt(world_, world_.database.wal_end());
  }
  // Each transaction commits as it begins.
  absl::StatusOr<std::vector<uint32_t>> FindWriters(
      const std::vector<uint32_t>& /*oids*/) override {
    RETURN_IF_ERROR(call_());
    return std::vector<uint32_t>();
  }
  absl::StatusOr<bool> MayCommitsAwaitRelay() override { return false; }
  absl::Status CallRelay() override { return call_(); }
  absl::StatusOr<bool> WasCalled() override { return false; }

 private:
  World& world_;
  Call call_;
  std::optional<Lsn> anchor_;
};

}  // namespace

std::unique_ptr<SnapshotReader> MakeSnapshotReader(World& world, Call call) {
  return std::make_unique<FakeSnapshotReader>(world, std::move(call));
}

}  // namespace walpost::simulation

#include "tests/simulation/fake_catalog.h"

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/catalog/table_builder.h"

namespace walpost::simulation {
namespace {

class FakeCatalogReader : public CatalogReader {
 public:
  FakeCatalogReader(World& world, Call call)
      : world_(world), schema_(world.database.schema), call_(std::move(call)) {}

  absl::Status AtOneMoment(absl::FunctionRef<absl::Status()> read) override {
    frozen_ = schema_;
    absl::Status status = read();
    frozen_.reset();
    return status;
  }

  absl::StatusOr<CatalogListing> List() override {
    RETURN_IF_ERROR(call_());
    return Seen().List(world_.database.wal_end());
  }

  absl::StatusOr<std::string> Fingerprint(const std::vector<std::string>& /*names*/) override {
    RETURN_IF_ERROR(call_());
    return Seen().Fingerprint();
  }

  absl::StatusOr<std::vector<TableFacts>> Describe(std::span<const uint32_t> oids) override {
    RETURN_IF_ERROR(call_());
    std::vector<TableFacts> tables;
    for (const uint32_t oid : oids) {
      if (std::optional<TableFacts> facts = Seen().Describe(oid, world_.database.wal_end()))
        tables.push_back(*std::move(facts));
    }
    return tables;
  }

  absl::StatusOr<Types> ReadTypes(const std::vector<uint32_t>& /*oids*/) override {
    Types types;
    for (const Column& column : world_.table.columns) types[column.type->oid] = column.type;
    return types;
  }

  absl::Status AwaitVisible(uint32_t /*xid*/) override { return absl::OkStatus(); }

  absl::StatusOr<bool> PreparePublication(const Inventory& inventory, bool /*inserts*/) override {
    RETURN_IF_ERROR(call_());
    const bool creates = inventory.publication().oid == 0;
    if (creates && schema_.publication.oid != 0) return Outage("the publication exists");
    if (creates) schema_.CreatePublication(world_.publishes_all_tables);
    bool changed = creates;
    for (const Inventory::Captured& captured : inventory.captured()) {
      if (world_.publishes_all_tables || !(creates || captured.addable)) continue;
      if (!schema_.tables.contains(captured.table.oid)) return Outage("no such table");
      if (schema_.tables[captured.table.oid].listed.listing.oid == 0)
        schema_.AddToPublication(captured.table.oid);
      changed = true;
    }
    return changed;
  }

 private:
  const Schema& Seen() const { return frozen_ ? *frozen_ : schema_; }

  World& world_;
  Schema& schema_;
  std::optional<Schema> frozen_;
  Call call_;
};

class FakeSnapshot : public Snapshot {
 public:
  FakeSnapshot(World& world, Call call, Lsn as_of, const SnapshotScope& scope)
      : call_(std::move(call)) {
    const Schema& schema = world.database.schema;
    const Inventory inventory(world.settings, schema.List(as_of), scope.former_names);
    for (const Inventory::Captured& captured : inventory.captured()) {
      if (!scope.tables.empty() &&
          !scope.tables.Contains(captured.table.oid, captured.reported.QualifiedName())) {
        continue;
      }
      for (const Transaction& transaction : world.database.wal) {
        if (transaction.end <= as_of) AddRows(transaction, captured);
      }
      tables_.push_back({CurrentTable(schema.tables.at(captured.table.oid).facts, captured.table,
                                      captured.reported, /*for_snapshot=*/true)});
    }
  }

  const std::vector<SnapshotTable>& tables() const override { return tables_; }
  uint32_t xid() const override { return 1; }

  absl::StatusOr<std::optional<SnapshotRow>> Next() override {
    RETURN_IF_ERROR(call_());
    if (next_ == rows_.size()) return std::nullopt;
    const Row& row = rows_[next_++];
    return SnapshotRow{row.table, row.cells};
  }

 private:
  struct Row {
    size_t table;
    OutboxRow row;
    std::vector<Cell> cells;
  };

  void AddRows(const Transaction& transaction, const Inventory::Captured& captured) {
    for (const OutboxRow& row : transaction.rows) {
      const auto holds_it = [&](const CatalogTable& leaf) { return leaf.oid == row.table; };
      if (row.deleted_at_once || absl::c_none_of(captured.leaves, holds_it)) continue;
      Row& kept = rows_.emplace_back(Row{tables_.size(), row});
      kept.cells = CellsOf(kept.row);
    }
  }

  Call call_;
  std::vector<SnapshotTable> tables_;
  std::deque<Row> rows_;
  size_t next_ = 0;
};

class FakeSnapshotReader : public SnapshotReader {
 public:
  FakeSnapshotReader(World& world, Call call) : world_(world), call_(std::move(call)) {}

  absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& exported_name,
                                                 const SnapshotScope& scope) override {
    RETURN_IF_ERROR(call_());
    return std::make_unique<FakeSnapshot>(
        world_, call_, Lsn::Parse(exported_name).value_or(world_.database.wal_end()), scope);
  }

 private:
  World& world_;
  Call call_;
};

}  // namespace

std::vector<Cell> CellsOf(const OutboxRow& row) {
  constexpr const char* kPayloads[] = {"fine", "fine", "large", "refused"};
  return {Cell::Text(row.id),
          row.flaw == OutboxRow::Flaw::kUnroutable ? Cell::Null() : Cell::Text("order"),
          Cell::Text(row.key), Cell::Text(kPayloads[static_cast<int>(row.flaw)])};
}

std::unique_ptr<CatalogReader> MakeCatalogReader(World& world, Call call) {
  return std::make_unique<FakeCatalogReader>(world, std::move(call));
}

std::unique_ptr<SnapshotReader> MakeSnapshotReader(World& world, Call call) {
  return std::make_unique<FakeSnapshotReader>(world, std::move(call));
}

}  // namespace walpost::simulation

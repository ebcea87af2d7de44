#include "tests/simulation/fake_catalog.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"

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

  absl::StatusOr<CatalogListing> List(const TableGroups& groups) override {
    RETURN_IF_ERROR(call_());
    CatalogListing listing = Seen().List(world_.database.wal_end());
    std::erase_if(listing.tables,
                  [&](const CatalogTable& table) { return !groups[GroupOf(table.oid)]; });
    return listing;
  }

  absl::StatusOr<CatalogDigest> Digest() override {
    RETURN_IF_ERROR(call_());
    const CatalogListing listing = Seen().List(world_.database.wal_end());
    CatalogDigest digest = {
        .common = absl::StrCat(listing.publication.oid, ":", listing.publication.xmin),
        .seen_at = listing.seen_at};
    for (const CatalogTable& table : listing.tables) {
      digest.groups[GroupOf(table.oid)] ^= static_cast<int64_t>(
          StableHash(absl::StrCat(table.oid, ":", table.stamp, ":", table.listing.oid)));
    }
    return digest;
  }

  absl::StatusOr<std::string> Fingerprint(
      const std::optional<std::vector<std::string>>& /*names*/) override {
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

}  // namespace walpost::simulation

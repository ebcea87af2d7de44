#pragma once

#include <string>
#include <vector>

#include "walpost/ports/catalog_reader.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// It needs only the SQL connection, so it serves a connector that polls too.
class PostgresCatalog : public CatalogReader {
 public:
  PostgresCatalog(const Settings& settings, const Clock& clock, Primary& primary)
      : settings_(settings), clock_(clock), primary_(primary) {}

  absl::Status AtOneMoment(absl::FunctionRef<absl::Status()> read) override;
  absl::StatusOr<CatalogListing> List(const TableGroups& groups) override;
  absl::StatusOr<CatalogDigest> Digest() override;
  absl::StatusOr<std::string> Fingerprint(
      const std::optional<std::vector<std::string>>& table_names) override;
  absl::StatusOr<std::vector<TableFacts>> Describe(std::span<const uint32_t> oids) override;
  absl::StatusOr<Types> ReadTypes(const std::vector<uint32_t>& oids) override;
  absl::Status AwaitVisible(uint32_t xid) override;
  absl::StatusOr<bool> PreparePublication(const Inventory& inventory,
                                          bool only_inserts_needed) override;

 private:
  const Settings& settings_;
  const Clock& clock_;
  Primary& primary_;
  uint32_t visible_xid_ = 0;
  std::vector<std::string> warned_;
};

}  // namespace walpost

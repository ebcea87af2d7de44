#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"

namespace walpost {

// PostgreSQL's catalog as it is today. No call waits for a lock on a table, except the last.
class CatalogReader {
 public:
  virtual ~CatalogReader() = default;

  // Runs `read`, whose calls to this reader then all see the catalog as of one moment.
  virtual absl::Status AtOneMoment(absl::FunctionRef<absl::Status()> read) = 0;

  // The tables of these groups. To list all takes a while in a database that has thousands.
  virtual absl::StatusOr<CatalogListing> List(const TableGroups& groups) = 0;
  // Much cheaper than a listing. It leaves out what no statement on the table or the publication
  // changes, such as the database's locale, and the columns' rights and kinds.
  virtual absl::StatusOr<CatalogDigest> Digest() = 0;
  // Cheaper still: a text that changes whenever the publication does, or any table with one of
  // these names, in whichever schema. With no list, any table at all.
  virtual absl::StatusOr<std::string> Fingerprint(
      const std::optional<std::vector<std::string>>& table_names) = 0;
  // Of those of the tables that exist.
  virtual absl::StatusOr<std::vector<TableFacts>> Describe(std::span<const uint32_t> oids) = 0;
  virtual absl::StatusOr<Types> ReadTypes(const std::vector<uint32_t>& oids) = 0;
  // A commit reaches the stream before other sessions see it, and with a synchronous standby long
  // before. Until then the catalog lacks its DDL, so this waits.
  virtual absl::Status AwaitVisible(uint32_t xid) = 0;

  // Sets replica identities, and creates the publication or adds tables to it, as far as the config
  // allows, and says whether it did. An error says why the connector cannot run, with the SQL that
  // cures it.
  virtual absl::StatusOr<bool> PreparePublication(const Inventory& inventory,
                                                  bool only_inserts_needed) = 0;
};

}  // namespace walpost

// The pieces of SQL that read an outbox table, for the adapters in this folder. They call it `r`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ports/outbox_reader.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/row_order.h"

namespace walpost {

// Goes before a statement with OutboxSql::Match(), so that the planner goes straight to the rows.
inline constexpr char kByAddressOnly[] =
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off; "
    "SET LOCAL enable_bitmapscan = off; ";

// Empty if the role may not read it.
absl::StatusOr<std::string> ReadSystemId(Connection& connection);

// See PolledDatabase::FindTables(). Tables that have lost their name come first, as the older ones.
std::vector<TableIdentity> FollowTables(const Inventory& inventory, const TableFilter& filter,
                                        const std::string& system_id,
                                        const std::vector<TableIdentity>& known);
// An error if the connector has no table, or too many.
absl::Status CheckTableCount(const Settings& settings, size_t tables);
// An error if the config names a time column that the table lacks.
absl::Status CheckTimeColumn(const Settings& settings, const OutboxTable& table);

struct OutboxSql {
  static absl::StatusOr<OutboxSql> Read(Connection& connection, const Settings& settings,
                                        const Inventory& inventory, const TableIdentity& identity);

  std::string From() const;
  std::string Columns() const;
  // The text for ParseRowRef().
  std::string Ref() const;
  // Equal to `fingerprint` while the table has its name and its columns.
  std::string Fingerprint() const;
  // A condition. It is an error if there is a bound and no time column.
  absl::StatusOr<std::string> InRange(const TimeRange& range) const;
  // "unnest(...) w WHERE ...": joins `r` to `rows`, which `w.n` numbers from 1.
  std::string Match(std::span<const RowRef> rows) const;
  // Statements that copy out those of `rows` that are unchanged: `w.n`, then the columns.
  std::string CopyMatching(std::span<const RowRef> rows) const;

  // The values that polling gives the column `status`. Empty if the table has no such status.
  std::string PublishedStatus() const;
  std::string FailedStatus() const;

  OutboxTable outbox;
  CatalogTable catalog;  // Under its current name.
  std::vector<CatalogTable> partitions;
  RowOrder order;
  std::string fingerprint;
  std::string published_rows = "true";  // The publication's row filter, where that matters.
};

RowRef ParseRowRef(absl::string_view text, uint16_t table);
// The index into the rows of Match() that the text of `w.n` stands for.
size_t MatchIndex(absl::string_view number);
// A constant for a timestamp or timestamptz column.
std::string TimeLiteral(int64_t time_us);

}  // namespace walpost

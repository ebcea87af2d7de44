// The order in which an outbox's rows were written, as far as the table itself can tell.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// NULL in this column marks a row that a polling relay has yet to send.
inline constexpr char kPublishedAtColumn[] = "published_at";

struct RowOrder {
  static absl::StatusOr<RowOrder> Read(Connection& connection, const Settings& settings,
                                       const CatalogTable& table);

  // What follows FROM and the table to select its pending rows, oldest first.
  std::string PendingRowsClause() const;
  // A term that puts the rows at which polling has failed first. Empty if the table does not say.
  std::string NotAttempted() const;

  std::string time_column;  // Quoted, as is the next. Empty if the table has none.
  std::string sequence_column;
  bool time_has_zone = false;
  bool has_published_at = false;
  bool has_attempts = false;
  bool has_last_error = false;
};

}  // namespace walpost

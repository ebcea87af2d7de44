// The order in which a snapshot reads a table, and the SQL for a range of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/table_facts.h"
#include "walpost/ports/snapshot_reader.h"
#include "walpost/postgres/connection.h"
#include "walpost/postgres/snapshot_query.h"

namespace walpost {

struct ScanOrder {
  enum class Kind {
    kKey,      // Chunks are ranges of an index.
    kStorage,  // Chunks are ranges of pages.
    kSorted,   // One chunk, which the server sorts.
    // One chunk in whatever order the query gives. It resumes by passing over as many rows as were
    // sent, if those are still the same.
    kGiven,
  };

  // `storage` differs whenever the table's rows may have moved. `position` becomes one of this
  // order: as it was if that still holds, and otherwise an earlier one. `reader` is one that
  // will run the queries, and `today` one whose view of the catalog is current.
  static absl::StatusOr<ScanOrder> Choose(Connection& today, Connection& reader,
                                          const Settings& settings,
                                          const Inventory::Captured& captured,
                                          const TableFacts& facts, const ScanRequest& request,
                                          const XidSnapshot& now, const std::string& storage,
                                          ChosenRows& rows, ScanPosition& position);

  std::string List(absl::string_view suffix = "") const;
  // A condition that compares the terms with values of a ScanPosition. True if there are none.
  std::string Compare(absl::string_view comparison, const std::vector<std::string>& values) const;

  // A condition for the rows that may not have been sent when a scan was at these values.
  std::string After(const std::vector<std::string>& values) const;

  Kind kind = Kind::kGiven;
  std::vector<std::string> terms;    // Together they identify a row.
  std::vector<std::string> columns;  // The table's columns that they are made of.
  std::string xmin;                  // The row's, if the role may read it.
  std::string xmax = "xmax";
  std::optional<size_t> command_term;  // The one that is the row's cmin.
};

// A condition for request.part, in a transaction whose snapshot is `now`.
std::string PartCondition(const ScanOrder& order, const ScanRequest& request,
                          const XidSnapshot& now);

}  // namespace walpost

// `walpost check` and its parts. None of them changes anything.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/report.h"
#include "walpost/postgres/newest_rows.h"

namespace walpost {

// For a connector that was loaded offline, only what its config shows.
Report Check(Connector& connector);

// What the database showed, for the checks that follow.
struct DatabaseSample {
  bool can_stream = false;
  std::vector<Table> tables;
  std::vector<Table> unsuitable_tables;
  // For the first few of `tables`.
  std::vector<std::vector<StoredRow>> newest_rows;
};

// The server, the role, the publication, the tables and the slot. An error ends this part early.
absl::Status CheckDatabase(Connector& connector, const FormerNames& former_names, Report& report,
                           DatabaseSample& sample);

// Whether updates that leave a TOASTed value untouched can be sent, and reselection has its rights.
void CheckLargeValues(Connector& connector, const CatalogTable& listed, const Table& table,
                      Report& report);

// Whether signals would arrive by each channel that the config has.
void CheckSignals(Connector& connector, const DatabaseSample& sample, bool brokers_answer,
                  Report& report);

// Turns the sampled rows into records and previews them. With `brokers_answer`, it also checks
// their topics and sizes. A row that cannot be sent is a finding of the level `bad_row`.
void CheckRecords(Connector& connector, const DatabaseSample& sample, bool brokers_answer,
                  Report::Level bad_row, Report& report);

}  // namespace walpost

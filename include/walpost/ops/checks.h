// `walpost check` and its parts. None of them changes anything.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "walpost/ops/config_review.h"
#include "walpost/ops/report.h"
#include "walpost/postgres/newest_rows.h"

namespace walpost {

// For a config that was reviewed offline, only what it shows itself. For one with faults, also what
// the servers show of the parts that those leave in no doubt.
Report Check(const ConfigReview& review);
// For a connector that has loaded.
Report Check(Connector& connector);

// Whether the brokers answer, and take the login.
absl::Status ProbeBrokers(Connector& connector);

// A failure to connect, with the absent key that would explain it, if there is one.
absl::Status NameMissingKey(const Settings& settings, const absl::Status& failure);

// What the database showed, for the checks that follow.
struct DatabaseSample {
  bool can_stream = false;
  std::vector<Table> tables;
  std::vector<Table> unsuitable_tables;
  // For the first few of `tables`.
  std::vector<std::vector<StoredRow>> newest_rows;
};

// The server, the role, the publication, the tables and the slot. An error ends this part early.
absl::Status CheckDatabase(Connector& connector, const Doubts& doubts,
                           const FormerNames& former_names, Report& report, DatabaseSample& sample);

// Warn of each entry that matches nothing, with the name that was probably meant.
void CheckTableLists(const Settings& settings, const Inventory& inventory, Report& report);
void CheckColumnLists(const Settings& settings, const DatabaseSample& sample, Report& report);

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

// Where a connector's records would differ from Debezium's.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/model/table.h"

namespace walpost {

// One sentence for each row of the table in docs/reference/compatibility.md that applies, starting
// with the row's subject. With no `tables`, only what the config alone shows.
absl::StatusOr<std::vector<std::string>> FindDifferences(const Settings& settings,
                                                         std::span<const Table> tables);

// The subjects of those rows, each with the columns that it concerns, as "schema.table.column".
using PossibleDifferences = std::map<std::string, std::vector<std::string>>;
absl::StatusOr<PossibleDifferences> FindPossibleDifferences(const Settings& settings,
                                                            std::span<const Table> tables);

}  // namespace walpost

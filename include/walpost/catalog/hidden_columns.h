// A rule hides a column by its name and its table's. If either changes while the rule stays as it
// is, the values would go out in the clear. So hidden columns are followed by their attnum.
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "walpost/catalog/known_table.h"
#include "walpost/catalog/table_rules.h"

namespace walpost {

// Brings `table.hidden` up to date. An entry stays for as long as the rule for its old name does.
void NoteHiddenColumns(std::span<const ColumnFacts> columns, const TableRules& rules,
                       KnownTable& table);

// The Question::id, and the words, for a hidden column that is now called `qualified_name`.
std::string ExposureId(const std::string& qualified_name);
std::string ExposureCause(const HiddenColumn& hidden, const std::string& qualified_name);

// For those who read the table's rows as they are today. An error if a hidden column has a name
// that no rule hides, unless a person has decided to send it.
absl::Status CheckHiddenColumns(const KnownTable& table);

}  // namespace walpost

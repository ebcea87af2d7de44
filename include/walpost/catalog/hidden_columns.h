// A rule hides a column by its name and its table's. If either changes while the rule stays as it
// is, the values would go out in the clear. So hidden columns are followed by their attnum.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "walpost/catalog/known_table.h"
#include "walpost/catalog/table_rules.h"
#include "walpost/pgoutput/decoder.h"

namespace walpost {

// Brings `table.hidden` up to date with `facts`. An entry stays for as long as the rule for its old
// name does. What is hidden in one of `ancestors` must be hidden in its partition too.
void NoteHiddenColumns(const TableFacts& facts, std::span<const std::string> ancestors,
                       const TableRules& rules, KnownTable& table);

// The entry for a column that the relation has under a hidden name which no look has seen, and that
// seems to have another name today.
std::optional<HiddenColumn> FindUnseenHiddenColumn(const KnownTable& table, const TableFacts& today,
                                                   const pgoutput::Relation& relation,
                                                   const TableRules& rules);

struct Exposure {
  std::string question;  // Question::id.
  std::string cause;
};

// The relation's columns that are or may be hidden ones, under names that no rule hides. `today` is
// null if the table is gone.
std::vector<Exposure> FindExposures(const KnownTable& table, const TableFacts* today,
                                    const pgoutput::Relation& relation, const TableName& sent_as,
                                    Lsn commit_lsn, const TableRules& rules);

// For those who read the table's rows as they are today. An error if a hidden column has a name
// that no rule hides, unless a person has decided to send it.
absl::Status CheckHiddenColumns(const KnownTable& table);

}  // namespace walpost

#include "walpost/catalog/hidden_columns.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace walpost {

void NoteHiddenColumns(std::span<const ColumnFacts> columns, const TableRules& rules,
                       KnownTable& table) {
  const std::string name = table.captured_as.QualifiedName();
  std::vector<HiddenColumn> hidden;
  for (const ColumnFacts& each : columns) {
    const std::string& column = each.column.name;
    const auto before = absl::c_find_if(
        table.hidden, [&](const HiddenColumn& entry) { return entry.number == each.number; });
    if (rules.Hides(name, column)) {
      hidden.push_back({each.number, name, column, column});
    } else if (before != table.hidden.end() && rules.Hides(before->table, before->column)) {
      hidden.push_back({each.number, before->table, before->column, column});
    }
  }
  table.hidden = std::move(hidden);
}

std::string ExposureId(const std::string& qualified_name) { return "column " + qualified_name; }

std::string ExposureCause(const HiddenColumn& hidden, const std::string& qualified_name) {
  return absl::StrCat("the config hides the column ", hidden.table, ".", hidden.column,
                      ", but not under the name ", qualified_name,
                      ". To keep it hidden, add that name to the rule and restart");
}

absl::Status CheckHiddenColumns(const KnownTable& table) {
  const std::string name = table.captured_as.QualifiedName();
  for (const HiddenColumn& hidden : table.hidden) {
    if (hidden.table == name && hidden.column == hidden.current_name) continue;
    const std::string now = absl::StrCat(name, ".", hidden.current_name);
    const TableAnswer* answer = table.FindAnswer(ExposureId(now));
    if (answer != nullptr && answer->send_as != 0) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(ExposureCause(hidden, now),
                     ". To send it in the clear, take the old name out of the rule"));
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/catalog/hidden_columns.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

Exposure ExposureOf(const HiddenColumn& hidden, const std::string& table,
                    const std::string& column) {
  const std::string name = absl::StrCat(table, ".", column);
  return {"column " + name,
          absl::StrCat("the config hides the column ", hidden.table, ".", hidden.column,
                       ", but not under the name ", name,
                       ". To keep it hidden, add that name to the rule and restart")};
}

// For each of the relation's columns, the attnum that its name has today, or zero.
std::vector<int> NumbersToday(const pgoutput::Relation& relation, const TableFacts* today) {
  std::vector<int> numbers(relation.columns.size());
  for (size_t i = 0; today != nullptr && i < numbers.size(); ++i) {
    for (const ColumnFacts& each : today->columns) {
      if (each.column.name == relation.columns[i].name) numbers[i] = each.number;
    }
  }
  return numbers;
}

// The WAL has no attnums, but has the columns in their order. So the one at `index` may be the
// column `number` if its name tells nothing, and its neighbours leave room for that.
bool MayBeColumn(const std::vector<int>& numbers, int index, int number) {
  if (numbers[index] != 0 || index >= number) return false;
  for (int i = 0; i < std::ssize(numbers); ++i) {
    if (numbers[i] != 0 && (i < index ? numbers[i] >= number : numbers[i] <= number)) return false;
  }
  return true;
}

}  // namespace

void NoteHiddenColumns(const TableFacts& facts, std::span<const std::string> ancestors,
                       const TableRules& rules, KnownTable& table) {
  const std::string name = table.captured_as.QualifiedName();
  std::vector<HiddenColumn> before = std::exchange(table.hidden, {});
  std::erase_if(before,
                [&](const HiddenColumn& old) { return !rules.Hides(old.table, old.column); });
  for (const ColumnFacts& each : facts.columns) {
    const std::string& column = each.column.name;
    const auto old = std::ranges::find(before, each.number, &HiddenColumn::number);
    const auto hides = [&](const std::string& ancestor) { return rules.Hides(ancestor, column); };
    if (hides(name)) {
      table.hidden.push_back({each.number, name, column, column});
    } else if (const auto up = std::ranges::find_if(ancestors, hides); up != ancestors.end()) {
      table.hidden.push_back({each.number, *up, column, column});
    } else if (old != before.end()) {
      table.hidden.push_back({each.number, old->table, old->column, column});
    }
    if (old != before.end()) before.erase(old);
  }
  // The backlog may still have the values of a column that was dropped.
  for (HiddenColumn& dropped : before) {
    if (!dropped.dropped_at) dropped.dropped_at = facts.seen_at;
    table.hidden.push_back(std::move(dropped));
  }
}

std::optional<HiddenColumn> FindUnseenHiddenColumn(const KnownTable& table, const TableFacts& today,
                                                   const pgoutput::Relation& relation,
                                                   const TableRules& rules) {
  const std::string name = table.captured_as.QualifiedName();
  const std::vector<int> numbers = NumbersToday(relation, &today);
  for (int i = 0; i < std::ssize(numbers); ++i) {
    const std::string& column = relation.columns[i].name;
    if (numbers[i] != 0 || !rules.Hides(name, column) ||
        std::ranges::count(table.hidden, column, &HiddenColumn::column) != 0) {
      continue;
    }
    for (const ColumnFacts& each : today.columns) {
      if (!MayBeColumn(numbers, i, each.number)) continue;
      if (std::ranges::count(table.hidden, each.number, &HiddenColumn::number) != 0) break;
      return HiddenColumn{each.number, name, column, each.column.name};
    }
  }
  return std::nullopt;
}

std::vector<Exposure> FindExposures(const KnownTable& table, const TableFacts* today,
                                    const pgoutput::Relation& relation, const TableName& sent_as,
                                    Lsn commit_lsn, const TableRules& rules) {
  std::vector<Exposure> exposures;
  if (table.hidden.empty()) return exposures;
  const std::string name = sent_as.QualifiedName();
  const std::vector<int> numbers = NumbersToday(relation, today);
  for (const HiddenColumn& hidden : table.hidden) {
    if (hidden.dropped_at && hidden.dropped_at <= commit_lsn) continue;
    if (!rules.Hides(hidden.table, hidden.column)) continue;
    std::vector<int> by_name;
    std::vector<int> by_place;
    for (int i = 0; i < std::ssize(numbers); ++i) {
      const std::string& column = relation.columns[i].name;
      // A later column may have taken the name of one that was dropped.
      if ((column == hidden.column || column == hidden.current_name) &&
          (!hidden.dropped_at || i < hidden.number)) {
        by_name.push_back(i);
      }
      if (today != nullptr ? MayBeColumn(numbers, i, hidden.number) : i == hidden.number - 1)
        by_place.push_back(i);
    }
    for (const int i : by_name.empty() ? by_place : by_name) {
      const std::string& column = relation.columns[i].name;
      if (!rules.Hides(name, column)) exposures.push_back(ExposureOf(hidden, name, column));
    }
  }
  return exposures;
}

absl::Status CheckHiddenColumns(const KnownTable& table) {
  const std::string name = table.captured_as.QualifiedName();
  for (const HiddenColumn& hidden : table.hidden) {
    if (hidden.dropped_at || (hidden.table == name && hidden.column == hidden.current_name))
      continue;
    const Exposure exposure = ExposureOf(hidden, name, hidden.current_name);
    const TableAnswer* answer = table.FindAnswer(exposure.question);
    if (answer != nullptr && answer->send_as != 0) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        exposure.cause, ". To send it in the clear, take the other name out of the rule"));
  }
  return absl::OkStatus();
}

}  // namespace walpost

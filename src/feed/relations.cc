#include "walpost/feed/relations.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {

void Relations::Announce(const pgoutput::Relation& relation) {
  entries_[relation.oid] = {relation};
}

void Relations::NoteLabels(Entry& entry) {
  const std::vector<Column>& columns = entry.bound->table.columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    const TypeInfo& type = *columns[i].type;
    if (type.kind == TypeInfo::Kind::kEnum)
      entry.labels[i].insert(type.labels.begin(), type.labels.end());
  }
}

// The server does not announce a table again when one of its enums grows.
bool Relations::MeetsNewLabel(Entry& entry, std::span<const Cell> row) {
  bool met = false;
  for (auto& [column, known] : entry.labels) {
    if (row.empty() || row[column].state != Cell::State::kText || known.contains(row[column].text))
      continue;
    known.emplace(row[column].text);
    met = true;
  }
  return met;
}

absl::StatusOr<const Relations::Bound*> Relations::Find(uint32_t oid, const Change& change) {
  const auto found = entries_.find(oid);
  if (found == entries_.end()) {
    return absl::DataLossError(absl::StrCat("malformed replication stream: a change to relation ",
                                            oid, ", which was never announced"));
  }
  Entry& entry = found->second;
  const size_t columns = entry.relation.columns.size();
  const bool has_before = !change.before.empty() || change.operation == Operation::kDelete;
  const bool has_after =
      change.operation == Operation::kInsert || change.operation == Operation::kUpdate;
  if ((has_before && change.before.size() != columns) ||
      (has_after && change.after.size() != columns)) {
    return absl::DataLossError(absl::StrCat("malformed replication stream: a row of ",
                                            entry.relation.name, " does not have its ", columns,
                                            " columns"));
  }
  if (!entry.described || MeetsNewLabel(entry, change.after)) [[unlikely]] {
    ASSIGN_OR_RETURN(std::optional<Table> table, catalog_.Describe(entry.relation));
    if (table) {
      entry.bound = std::make_unique<Bound>();
      entry.bound->table = *std::move(table);
      entry.bound->plan = pipeline_.Compile(entry.bound->table);
      NoteLabels(entry);
    }
    entry.described = true;
  }
  return entry.bound.get();
}

}  // namespace walpost

#include "walpost/catalog/inventory.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

std::string NameOfCaptured(const Inventory::Captured& captured) {
  return captured.table.QualifiedName();
}

}  // namespace

bool IsStreamed(const ColumnFacts& column, const CatalogTable& table) {
  if (!table.column_list.empty()) return absl::c_linear_search(table.column_list, column.number);
  return !column.column.generated || table.publishes_generated;
}

bool PartitionsFollowParent(const TableFilter& filter) {
  return (!filter.tables.include.empty() || !filter.schemas.include.empty()) &&
         filter.tables.exclude.empty();
}

std::string NeededOperations(const Settings& settings, bool only_inserts_needed) {
  const SkippedOperations& skipped = settings.skipped;
  if (only_inserts_needed) return skipped.inserts ? "" : "c";
  return absl::StrCat(skipped.inserts ? "" : "c", skipped.updates ? "" : "u",
                      skipped.deletes ? "" : "d", skipped.truncates ? "" : "t");
}

std::string OperationsInWords(absl::string_view operations) {
  std::string words;
  for (size_t i = 0; i < operations.size(); ++i) {
    const char operation = operations[i];
    absl::StrAppend(&words,
                    i == 0                      ? ""
                    : i + 1 < operations.size() ? ", "
                                                : " and ",
                    operation == 'c'   ? "inserts"
                    : operation == 'u' ? "updates"
                    : operation == 'd' ? "deletes"
                                       : "truncates");
  }
  return words;
}

Inventory::Inventory(const Settings& settings, CatalogListing listing, FormerNames former_names)
    : settings_(&settings),
      publication_(std::move(listing.publication)),
      format_(std::move(listing.format)),
      seen_at_(listing.seen_at) {
  for (CatalogTable& table : listing.tables) tables_[table.oid] = std::move(table);
  SetFormerNames(std::move(former_names));
}

void Inventory::Update(CatalogListing listing, const TableGroups& groups) {
  publication_ = std::move(listing.publication);
  format_ = std::move(listing.format);
  seen_at_ = listing.seen_at;
  std::erase_if(tables_, [&](const auto& entry) { return groups[GroupOf(entry.first)]; });
  for (CatalogTable& table : listing.tables) tables_[table.oid] = std::move(table);
  // What is known of a table outside any partition tree depends on no other table.
  std::erase_if(captured_, [&](const Captured& captured) {
    const CatalogTable& table = captured.table;
    return groups[GroupOf(table.oid)] || table.parent != 0 || table.partitioned ||
           former_names_.contains(table.oid);
  });
  former_names_.clear();
  FindCapturedTables(std::exchange(captured_, {}));
}

void Inventory::SetFormerNames(FormerNames former_names) {
  if (!captured_.empty() && former_names == former_names_) return;
  former_names_ = std::move(former_names);
  FindCapturedTables(/*kept=*/{});
}

void Inventory::FindCapturedTables(std::vector<Captured> kept) {
  absl::flat_hash_set<uint32_t> kept_oids(kept.size());
  for (const Captured& captured : kept) kept_oids.insert(captured.table.oid);
  std::map<std::string, Captured> by_name;
  for (const auto& [oid, table] : tables_) {
    const CatalogTable* reported = kept_oids.contains(oid) ? nullptr : ReportedAs(table);
    if (reported == nullptr) continue;
    Captured& captured = by_name[reported->QualifiedName()];
    captured.table = *reported;
    captured.reported = settings_->capture.Captures(reported->schema, reported->name)
                            ? reported->table_name()
                            : former_names_.at(reported->oid);
    if (!table.partitioned) captured.leaves.push_back(table);
  }
  captured_.clear();
  captured_.reserve(kept.size() + by_name.size());
  auto rest = kept.begin();
  for (auto& [name, captured] : by_name) {
    const auto place = std::ranges::lower_bound(rest, kept.end(), name, {}, NameOfCaptured);
    std::move(std::exchange(rest, place), place, std::back_inserter(captured_));
    captured_.push_back(std::move(captured));
  }
  std::move(rest, kept.end(), std::back_inserter(captured_));
  captured_by_oid_.clear();
  for (size_t i = 0; i < captured_.size(); ++i) {
    JudgePublication(captured_[i]);
    captured_by_oid_[captured_[i].table.oid] = i;
  }
}

const CatalogTable* Inventory::Find(uint32_t oid) const {
  const auto found = tables_.find(oid);
  return found == tables_.end() ? nullptr : &found->second;
}

const Inventory::Captured* Inventory::FindCaptured(uint32_t oid) const {
  const auto found = captured_by_oid_.find(oid);
  return found == captured_by_oid_.end() ? nullptr : &captured_[found->second];
}

const Inventory::Captured* Inventory::FindCaptured(const TableName& name) const {
  const auto found = std::ranges::lower_bound(captured_, name.QualifiedName(), {}, NameOfCaptured);
  return found != captured_.end() && found->table.table_name() == name ? &*found : nullptr;
}

const CatalogTable* Inventory::ReportedAs(const CatalogTable& table) const {
  // Under publish_via_partition_root a change arrives as one of the topmost published ancestor.
  const CatalogTable* streamed_as = &table;
  for (const CatalogTable* up = Find(table.parent); up != nullptr && publication_.via_root;
       up = Find(up->parent)) {
    if (IsPublished(*up)) streamed_as = up;
  }
  const TableFilter& filter = settings_->capture;
  for (const CatalogTable* up = streamed_as; up != nullptr; up = Find(up->parent)) {
    if (filter.Captures(up->schema, up->name) || former_names_.contains(up->oid)) return up;
    if (!PartitionsFollowParent(filter)) break;
  }
  return nullptr;
}

bool Inventory::IsPublished(const CatalogTable& table) const {
  for (const CatalogTable* up = &table; up != nullptr; up = Find(up->parent)) {
    if (up->listing.oid != 0 || up->schema_listing.oid != 0) return true;
  }
  return publication_.all_tables;
}

bool Inventory::MayExtendPublication() const {
  const PublicationMode mode = settings_->database.publication_mode;
  return !publication_.all_tables &&
         (mode == PublicationMode::kFiltered ||
          (mode == PublicationMode::kUnset && publication_.made_by_walpost));
}

void Inventory::JudgePublication(Captured& captured) const {
  const auto is_published = [&](const CatalogTable& leaf) { return IsPublished(leaf); };
  const bool covered = IsPublished(captured.table) ||
                       (!captured.leaves.empty() && absl::c_all_of(captured.leaves, is_published));
  const bool needs_identity = absl::StrContains(publication_.operations, 'u') ||
                              absl::StrContains(publication_.operations, 'd');
  captured.published = covered && captured.IsLogged();
  captured.addable = !covered && MayExtendPublication() && publication_.owned &&
                     captured.table.owned && captured.IsLogged() &&
                     (!needs_identity || captured.HasIdentity());
}

bool Inventory::Captured::IsLogged() const {
  return table.logged && absl::c_all_of(leaves, [](const auto& leaf) { return leaf.logged; });
}

bool Inventory::Captured::HasIdentity() const {
  const auto usable = [](const CatalogTable& each) {
    return each.has_identity && !each.identity_is_generated;
  };
  return usable(table) && absl::c_all_of(leaves, usable);
}

}  // namespace walpost

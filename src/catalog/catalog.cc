#include "walpost/catalog/catalog.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/catalog/attribution.h"
#include "walpost/catalog/hidden_columns.h"
#include "walpost/catalog/table_builder.h"

namespace walpost {
namespace {

constexpr uint64_t kAllTablesMembership = 1;
constexpr uint64_t kBrokenMembership = 2;  // No table has it, so the audit finds a break.

template <typename Filter>
auto ListsOf(Filter& filter) {
  return std::array{&filter.schemas.include, &filter.schemas.exclude, &filter.tables.include,
                    &filter.tables.exclude, &filter.signal_tables};
}

std::vector<std::vector<std::string>> PatternsOf(const TableFilter& filter) {
  std::vector<std::vector<std::string>> lists;
  for (const std::vector<Regex>* list : ListsOf(filter)) {
    lists.emplace_back();
    for (const Regex& regex : *list) lists.back().emplace_back(regex.pattern());
  }
  if (filter.signal_tables.empty()) lists.pop_back();  // That list is stored only if it is used.
  return lists;
}

bool HasUncapturedRoot(const Inventory& inventory) {
  return inventory.publication().via_root &&
         absl::c_any_of(inventory.tables(), [&](const auto& entry) {
           const CatalogTable& table = entry.second;
           return table.partitioned && inventory.IsPublished(table) &&
                  inventory.ReportedAs(table) == nullptr;
         });
}

// Adds `version` unless nothing has changed since the last.
void AddVersion(KnownTable& table, TableVersion version) {
  // After a failover or a restore the WAL may end before a time at which the table was seen.
  for (TableVersion& earlier : table.versions)
    earlier.since = std::min(earlier.since, version.since);
  if (!table.versions.empty()) {
    TableVersion last = table.versions.back();
    last.since = version.since;
    if (last == version) return;
  }
  table.versions.push_back(std::move(version));
}

}  // namespace

Catalog Catalog::FromVersion1(const Settings& settings, const PublicationRecord& record,
                              const Inventory& inventory) {
  Catalog catalog(settings);
  catalog.header_ = {
      .publication = record.name, .oid = record.oid, .operations = record.operations};
  std::string filter;
  for (const std::vector<std::string>& list : PatternsOf(settings.capture)) {
    for (const std::string& pattern : list) absl::StrAppend(&filter, pattern, ",");
    filter += ';';
  }
  if (filter == record.filter) catalog.header_.filter = PatternsOf(settings.capture);
  std::map<std::string, uint32_t> by_name;
  std::map<uint32_t, uint32_t> by_listing;
  for (const auto& [oid, table] : inventory.tables()) {
    by_name[table.QualifiedName()] = oid;
    if (table.listing.oid != 0 && !table.partitioned) by_listing[table.listing.oid] = oid;
  }
  uint32_t unused_oid = 0;  // For a table that is gone. No real table has one so low.
  for (const PublishedTable& table : record.tables) {
    const uint32_t oid = by_listing.contains(table.membership) ? by_listing[table.membership]
                         : by_name.contains(table.name)        ? by_name[table.name]
                                                               : ++unused_oid;
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(table.name, absl::MaxSplits('.', 1));
    KnownTable& known = catalog.Edit(oid);
    known.name = known.captured_as = {parts.first, parts.second};
    known.coverage = Coverage::kPublished;
    if (table.membership != 0) known.memberships = {table.membership};
  }
  return catalog;
}

const KnownTable* Catalog::Find(uint32_t oid) const {
  const auto found = tables_.find(oid);
  return found == tables_.end() ? nullptr : &found->second;
}

KnownTable& Catalog::Edit(uint32_t oid) {
  edited_.insert(oid);
  with_history_.insert(oid);
  KnownTable& table = tables_[oid];
  table.oid = oid;
  return table;
}

bool Catalog::Captures(const TableName& name) const {
  return !name.empty() && settings_->capture.Captures(name.schema, name.name);
}

bool Catalog::WasCapturedBefore(const TableName& name) {
  if (header_.oid == 0 || header_.filter.empty()) return false;
  if (header_.filter == PatternsOf(settings_->capture)) return true;
  if (!previous_filter_) {
    const auto lists = ListsOf(previous_filter_.emplace());
    for (size_t i = 0; i < std::min(lists.size(), header_.filter.size()); ++i) {
      for (const std::string& pattern : header_.filter[i]) {
        absl::StatusOr<Regex> regex = Regex::Compile(pattern, Regex::Case::kInsensitive);
        if (regex.ok()) lists[i]->push_back(*std::move(regex));
      }
    }
  }
  return previous_filter_->Captures(name.schema, name.name);
}

bool Catalog::IsReplaced(const KnownTable& table, const Inventory& inventory) const {
  const Inventory::Captured* holder = inventory.FindCaptured(table.captured_as);
  return holder != nullptr && holder->table.oid != table.oid;
}

FormerNames Catalog::FindFormerNames(const Inventory& inventory) const {
  FormerNames names;
  for (const auto& [oid, known] : tables_) {
    const CatalogTable* table = inventory.Find(oid);
    if (table == nullptr || table->table_name() == known.captured_as ||
        Captures(table->table_name()) || IsReplaced(known, inventory)) {
      continue;
    }
    const Attribution attribution = AttributeRenamed(*this, known, table->table_name());
    if (attribution.is_sent() || attribution.question) names[oid] = known.captured_as;
  }
  return names;
}

std::vector<uint32_t> Catalog::TablesToRead(const Inventory& inventory) const {
  std::vector<uint32_t> oids;
  for (const auto& [oid, table] : inventory.tables()) {
    const KnownTable* known = Find(oid);
    if (known != nullptr ? known->stamp != table.stamp : inventory.ReportedAs(table) != nullptr)
      oids.push_back(oid);
  }
  return oids;
}

void Catalog::Learn(const TableFacts& facts, const Inventory& inventory, const TableRules& rules) {
  const CatalogTable* table = inventory.Find(facts.oid);
  if (table == nullptr) return;
  const CatalogTable* reported = inventory.ReportedAs(*table);
  KnownTable& known = Edit(facts.oid);
  const uint32_t former_parent =
      known.versions.empty() ? facts.parent : known.versions.back().parent;
  if (known.name.empty() && reported != nullptr && WasCapturedBefore(reported->table_name()))
    known.coverage = Coverage::kAppeared;
  known.name = facts.name;
  known.stamp = facts.stamp;
  known.traces = facts.traces;
  known.created_xid = facts.traces.created_xid;
  known.partitioned = table->partitioned;
  if (Captures(facts.name)) {
    if (known.captured_as.empty()) known.captured_since = EventRef::InStream(facts.seen_at, 0);
    if (std::exchange(known.captured_as, facts.name) != facts.name) ++revision_;
  }
  if (Captures(known.captured_as)) {
    // An outbox whose columns are changed so that the router fails on it must hold, and not vanish.
    const Table current = CurrentTable(facts, *table, known.captured_as);
    known.outbox = rules.IsOutbox(current) ||
                   (known.outbox && (known.name != known.captured_as || !rules.Suits(current)));
    std::vector<std::string> ancestors;
    for (const CatalogTable* up = inventory.Find(table->parent); up != nullptr;
         up = inventory.Find(up->parent))
      ancestors.push_back(up->QualifiedName());
    NoteHiddenColumns(facts, ancestors, rules, known);
  }
  if (former_parent != 0 && former_parent != facts.parent) {
    // A partition leaves the publication with its parent, and nothing is missing. If the config
    // captures it under its own name as well, it starts over; but an outbox has sent those rows.
    known.memberships.clear();
    if (!inventory.IsPublished(*table))
      known.coverage = known.outbox ? Coverage::kExempt : Coverage::kMissing;
  }
  // While it was attached, its changes came under the name of a parent that is left out.
  const bool was_attached = former_parent == 0 && facts.parent == 0 && !known.versions.empty() &&
                            known.versions.back().moved_xid != facts.traces.moved_xid;
  if (was_attached && HasUncapturedRoot(inventory)) known.memberships = {kBrokenMembership};
  AddVersion(known, VersionOf(facts, *table));
}

void Catalog::NoteColumns(const TableFacts& facts, const TableRules& rules) {
  NoteHiddenColumns(facts, /*ancestors=*/{}, rules, Edit(facts.oid));
}

void Catalog::NoteColumns(const TableFacts& today, const pgoutput::Relation& relation,
                          const TableRules& rules) {
  const KnownTable* known = Find(today.oid);
  if (known == nullptr) return;
  while (const std::optional<HiddenColumn> unseen =
             FindUnseenHiddenColumn(*known, today, relation, rules))
    Edit(today.oid).hidden.push_back(*unseen);
}

void Catalog::FinishLearning(const Inventory& inventory) {
  if (!inventory.publication().via_root) {
    header_.via_root_since = {};
  } else if (!header_.via_root_since) {
    // What is seen at the first look is taken to have been so from the start.
    header_.via_root_since = header_.xmin == 0 ? Lsn{1} : inventory.seen_at();
  }
  for (auto& [oid, known] : tables_) {
    if (inventory.Find(oid) != nullptr || known.dropped()) continue;
    AddVersion(Edit(oid), {.since = inventory.seen_at(), .dropped = true});
    known.stamp.clear();
  }
}

void Catalog::Accept(const Inventory& inventory, const std::string& needed_operations,
                     const std::vector<uint32_t>& except) {
  const PublicationRow& row = inventory.publication();
  header_ = {.publication = settings_->database.publication_name,
             .oid = row.oid,
             .xmin = row.xmin,
             .place = row.place,
             .owner = row.owner,
             .options = row.options,
             .via_root_since = header_.via_root_since,
             .filter = PatternsOf(settings_->capture),
             .config = header_.config};
  for (const char operation : needed_operations) {
    if (absl::StrContains(row.operations, operation)) header_.operations += operation;
  }
  const std::set<uint32_t> excepted(except.begin(), except.end());
  for (auto& [oid, known] : tables_) {
    if (excepted.contains(oid)) continue;
    const CatalogTable* table = inventory.Find(oid);
    if (table == nullptr) {
      // A dropped table matters only until another with its name has been judged.
      if (known.coverage == Coverage::kPublished &&
          (row.all_tables || IsReplaced(known, inventory)))
        Edit(oid).coverage = Coverage::kExempt;
      continue;
    }
    const Inventory::Captured* own = inventory.FindCaptured(oid);
    const bool hidden_by_root =
        own == nullptr && Captures(known.name) && inventory.ReportedAs(*table) == nullptr;
    const bool published =
        own ? own->published : table->logged && inventory.IsPublished(*table) && !hidden_by_root;
    const bool stays_exempt =
        known.coverage == Coverage::kExempt &&
        (settings_->snapshot.mode == SnapshotMode::kNoData || (own != nullptr && own->addable));
    const Coverage coverage = published      ? Coverage::kPublished
                              : stays_exempt ? Coverage::kExempt
                                             : Coverage::kMissing;
    std::vector<uint64_t> memberships = MembershipsOf(*table, inventory, *this);
    if (coverage == known.coverage && memberships == known.memberships &&
        known.toast == known.traces.toast) {
      continue;
    }
    Edit(oid).coverage = coverage;
    known.memberships = std::move(memberships);
    known.toast = known.traces.toast;
  }
}

void Catalog::SetConfig(const ConfigStamp& config) {
  if (config.digest != header_.config.digest) header_.config = config;
}

void Catalog::NoteCaptured(uint32_t oid, const TableName& name, EventRef at, bool outbox) {
  const KnownTable* before = Find(oid);
  const bool has_name = before != nullptr && Captures(before->captured_as);
  if (has_name && before->captured_since <= at) return;
  KnownTable& known = Edit(oid);
  if (known.captured_as.empty() || at < known.captured_since) known.captured_since = at;
  if (known.name.empty() && WasCapturedBefore(name)) known.coverage = Coverage::kAppeared;
  if (known.name.empty()) known.name = name;
  if (!has_name) known.captured_as = name;
  known.outbox |= outbox;
}

void Catalog::NoteAnswer(uint32_t oid, const TableName& name, TableAnswer answer) {
  KnownTable& known = Edit(oid);
  if (known.name.empty()) known.name = name;
  std::erase_if(known.answers,
                [&](const TableAnswer& old) { return old.question == answer.question; });
  known.answers.push_back(std::move(answer));
  ++revision_;
}

void Catalog::ForgetBefore(Lsn lsn) {
  for (auto oid = with_history_.begin(); oid != with_history_.end();) {
    KnownTable& known = tables_.at(*oid);
    std::vector<TableVersion>& versions = known.versions;
    for (; versions.size() > 1 && versions[1].since <= lsn; edited_.insert(*oid))
      versions.erase(versions.begin());
    if (versions.size() != 1 || versions[0].since > lsn) {
      ++oid;
      continue;
    }
    // A dropped table that was listed is remembered by name: its successor starts out unpublished.
    const bool concerns =
        known.dropped() ? Captures(known.captured_as) && known.coverage == Coverage::kPublished
                        : Captures(known.captured_as) || versions[0].parent != 0;
    if (!concerns) {
      edited_.insert(*oid);
      tables_.erase(*oid);
    }
    oid = with_history_.erase(oid);
  }
}

void Catalog::StartAfresh(const Inventory& inventory) {
  header_ = {};
  std::map<uint32_t, KnownTable> before = std::exchange(tables_, {});
  with_history_.clear();
  for (auto& [oid, known] : before) {
    edited_.insert(oid);
    const CatalogTable* table = inventory.Find(oid);
    if (table == nullptr || table->table_name() != known.name) continue;
    Edit(oid) = {.oid = oid,
                 .name = known.name,
                 .captured_as = known.captured_as,
                 .outbox = known.outbox,
                 .hidden = std::move(known.hidden),
                 .answers = std::move(known.answers)};
  }
}

void Catalog::Replace(std::vector<KnownTable> tables) {
  header_ = {};
  for (const auto& [oid, known] : std::exchange(tables_, {})) edited_.insert(oid);
  with_history_.clear();
  for (KnownTable& table : tables) {
    KnownTable& known = Edit(table.oid);
    known = std::move(table);
  }
}

std::vector<uint64_t> MembershipsOf(const CatalogTable& table, const Inventory& inventory,
                                    const Catalog& catalog) {
  if (inventory.publication().all_tables) return {kAllTablesMembership};
  std::vector<uint64_t> memberships;
  for (const CatalogTable* up = &table; up != nullptr; up = inventory.Find(up->parent)) {
    if (up->listing.oid != 0) memberships.push_back(up->listing.oid);
    if (up->schema_listing.oid == 0) continue;
    // A table that leaves a listed schema and comes back has the same listing as before.
    const KnownTable* known = catalog.Find(up->oid);
    const uint64_t entered = known != nullptr ? known->traces.schema_xid : 0;
    memberships.push_back(entered << 32 | up->schema_listing.oid);
  }
  return memberships;
}

}  // namespace walpost

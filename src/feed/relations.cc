#include "walpost/feed/relations.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/catalog/table_builder.h"
#include "walpost/feed/reselection.h"
#include "walpost/text/encoding.h"

namespace walpost {
namespace {

// About 1% of a core.
constexpr int kMostRecompiledPerSecond = 100;

absl::Status CheckWidth(const pgoutput::Relation& relation, const Change& change) {
  const size_t columns = relation.columns.size();
  const bool has_before = !change.before.empty() || change.operation == Operation::kDelete;
  const bool has_after =
      change.operation == Operation::kInsert || change.operation == Operation::kUpdate;
  if ((!has_before || change.before.size() == columns) &&
      (!has_after || change.after.size() == columns)) [[likely]] {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat("malformed replication stream: a row of ", relation.name,
                                          " does not have its ", columns, " columns"));
}

// The stream is in the database's encoding, and the catalog is read in UTF-8.
void NamesToUtf8(const std::string& encoding, pgoutput::Relation& relation) {
  const auto convert = [&](std::string& name) { name = ToUtf8(encoding, name).value_or(name); };
  convert(relation.schema);
  convert(relation.name);
  for (pgoutput::RelationColumn& column : relation.columns) {
    convert(column.name);
    convert(column.type_name);
  }
}

}  // namespace

void Relations::Announce(const pgoutput::Relation& relation) {
  Entry& entry = entries_[relation.oid];
  entry = {.relation = relation, .is_queued = entry.is_queued};
  const std::string& encoding = keeper_.inventory().format().encoding;
  if (encoding != "UTF8") NamesToUtf8(encoding, entry.relation);
}

const pgoutput::Relation* Relations::Announced(uint32_t oid) const {
  const auto found = entries_.find(oid);
  return found == entries_.end() ? nullptr : &found->second.relation;
}

TableName Relations::NameOf(uint32_t oid) const {
  const pgoutput::Relation& relation = entries_.at(oid).relation;
  return {relation.schema, relation.name};
}

absl::StatusOr<Relations::Found> Relations::Find(uint32_t oid, const Change& change,
                                                 ChangePlace place) {
  const auto found = entries_.find(oid);
  if (found == entries_.end()) {
    return absl::DataLossError(absl::StrCat("malformed replication stream: a change to relation ",
                                            oid, ", which was never announced"));
  }
  Entry& entry = found->second;
  RETURN_IF_ERROR(CheckWidth(entry.relation, change));
  if (entry.renamed_xid != 0) [[unlikely]]
    FollowSchemaRename(entry, place);
  if (!entry.bound) {
    if (entry.judged_at != keeper_.catalog().revision()) RETURN_IF_ERROR(Judge(entry, place));
    if (const std::optional<Question>& question = entry.attribution.question)
      return Found{.question = &*question};
    if (!entry.bound) return Found{};
  } else if (MeetsNewLabel(entry, change.after)) [[unlikely]] {
    RETURN_IF_ERROR(keeper_.reader().AwaitVisible(place.xid));
    RETURN_IF_ERROR(Bind(entry, std::nullopt, place));
  }
  AllowNulls(entry, change.after);
  if (!change.before_is_key_only) AllowNulls(entry, change.before);
  if (!entry.bound->plan) [[unlikely]] {
    CompilePlan(entry);
    const absl::Time now = keeper_.clock().Now();
    if (now >= second_ends_) {
      second_ends_ = now + absl::Seconds(1);
      recompiled_in_second_ = 0;
    }
    if (++recompiled_in_second_ > kMostRecompiledPerSecond) ++kept_plans_;
  }
  // FindTruncated() has several relations in hand.
  if (compiled_.size() > kept_plans_ && change.operation != Operation::kTruncate) [[unlikely]]
    DropOldestPlan(entry);
  return Found{entry.bound.get()};
}

// A plan is several times the size of its table's description, from which it can be compiled again
// without asking the database. More are kept only once that has to be done often.
void Relations::DropOldestPlan(const Entry& in_use) {
  Entry& oldest = *compiled_.front();
  compiled_.pop_front();
  if (&oldest == &in_use) return compiled_.push_back(&oldest);
  oldest.is_queued = false;
  if (oldest.bound) oldest.bound->plan.reset();
}

bool Relations::MissedSchemaRename() const {
  const Catalog& catalog = keeper_.catalog();
  return absl::c_any_of(entries_, [&](const auto& each) {
    const Entry& entry = each.second;
    const CatalogTable* now = keeper_.inventory().Find(each.first);
    return entry.schema_oid != 0 && now != nullptr && now->schema_oid == entry.schema_oid &&
           now->schema != entry.schema && keeper_.inventory().seen_at() > entry.seen_at &&
           (catalog.Captures(now->table_name()) || (entry.bound && !entry.is_outbox));
  });
}

void Relations::NoteSchema(Entry& entry, const TableFacts& facts, ChangePlace place) {
  const TableTraces& traces = facts.traces;
  if (traces.schema_named_xid == 0) return;
  entry.schema_oid = facts.schema_oid;
  entry.schema = facts.name.schema;
  entry.seen_at = facts.seen_at;
  // A table that was moved since is announced again, and its name here is right.
  const bool moved_since = traces.changed_schema && !XidPrecedes(traces.schema_xid, place.xid);
  if (entry.relation.schema == entry.schema || moved_since) return;
  entry.renamed_xid = traces.schema_named_xid;
  FollowSchemaRename(entry, place);
}

void Relations::FollowSchemaRename(Entry& entry, ChangePlace place) {
  if (XidPrecedes(place.xid, entry.renamed_xid)) return;
  entry.relation.schema = entry.schema;
  entry.renamed_xid = 0;
  entry.judged_at.reset();
  entry.bound.reset();
}

absl::Status Relations::Judge(Entry& entry, ChangePlace place) {
  const pgoutput::Relation& relation = entry.relation;
  Catalog& catalog = keeper_.catalog();
  const uint64_t looks = keeper_.looks();
  RETURN_IF_ERROR(keeper_.reader().AwaitVisible(place.xid));
  ASSIGN_OR_RETURN(std::optional<TableFacts> facts, keeper_.LookAt(relation.oid));
  if (facts) NoteSchema(entry, *facts, place);
  Attribution attribution =
      Attribute(catalog, keeper_.inventory(), relation, facts ? &*facts : nullptr, place);
  if (attribution.is_sent() && attribution.table != relation.oid) {
    ASSIGN_OR_RETURN(facts, keeper_.LookAt(attribution.table));
  } else if (attribution.is_sent() && catalog.Find(relation.oid) == nullptr) {
    // It had a captured name only between two looks, so this is the first that is heard of it.
    catalog.NoteCaptured(relation.oid, attribution.name, place.ref, /*outbox=*/false);
    RETURN_IF_ERROR(keeper_.LookAtChanges());
  }
  // A table that is owed a snapshot needs its job before its first change is sent.
  const KnownTable* known = catalog.Find(attribution.table);
  if (keeper_.looks() != looks || (known != nullptr && known->coverage != Coverage::kPublished))
    RETURN_IF_ERROR(audit_());
  const PipelineRules rules = keeper_.rules();
  if (facts && attribution.is_sent()) catalog.NoteColumns(*facts, relation, rules);
  entry.attribution = KeepHiddenColumnsHidden(catalog, rules, relation, facts ? &*facts : nullptr,
                                              place, std::move(attribution));
  if (entry.attribution.is_sent()) {
    RETURN_IF_ERROR(Bind(entry, std::move(facts), place));
    const Bound& bound = *entry.bound;
    if (entry.attribution.table == relation.oid &&
        catalog.Captures({relation.schema, relation.name}))
      catalog.NoteCaptured(relation.oid, entry.attribution.name, place.ref, bound.plan->is_outbox);
  }
  entry.judged_at = catalog.revision();
  return absl::OkStatus();
}

// Reads `facts`, those of the table that the changes are sent as, unless they are given.
absl::Status Relations::Bind(Entry& entry, std::optional<TableFacts> facts, ChangePlace place) {
  const uint32_t oid = entry.attribution.table;
  if (!facts) {
    ASSIGN_OR_RETURN(std::vector<TableFacts> found, keeper_.reader().Describe({&oid, 1}));
    if (!found.empty()) facts = std::move(found.front());
  }
  const TableKnowledge knowledge = {facts ? &*facts : nullptr, keeper_.catalog().Find(oid)};
  Types types;
  for (size_t i = 0; facts && i < facts->columns.size(); ++i)
    types[facts->columns[i].column.type->oid] = facts->columns[i].column.type;
  std::vector<uint32_t> missing = TypesToRead(entry.relation, knowledge);
  std::erase_if(missing, [&](uint32_t type) { return types.contains(type); });
  if (!missing.empty()) {
    ASSIGN_OR_RETURN(Types more, keeper_.reader().ReadTypes(missing));
    types.merge(more);
  }
  Compile(entry, HistoricTable(entry.relation, entry.attribution, place, knowledge, types,
                               keeper_.inventory().format()));
  return absl::OkStatus();
}

void Relations::CompilePlan(Entry& entry) {
  entry.bound->plan = pipeline_.Compile(entry.bound->table);
  if (rows_ != nullptr) {
    entry.bound->plan = WithReselection(std::move(entry.bound->plan), keeper_.settings(),
                                        entry.bound->table, pipeline_, *rows_);
  }
  entry.is_outbox = entry.bound->plan->is_outbox;
  if (!std::exchange(entry.is_queued, true)) compiled_.push_back(&entry);
}

void Relations::Compile(Entry& entry, Table table) {
  entry.bound = std::make_unique<Bound>(Bound{std::move(table)});
  CompilePlan(entry);
  entry.required.clear();
  const std::vector<Column>& columns = entry.bound->table.columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    const TypeInfo& type = *columns[i].type;
    if (type.kind == TypeInfo::Kind::kEnum)
      entry.labels[i].insert(type.labels.begin(), type.labels.end());
    if (!columns[i].nullable) entry.required.push_back(i);
  }
}

// NOT NULL is today's constraint, and a row may be older. A plan would fill its NULL with a zero.
void Relations::AllowNulls(Entry& entry, std::span<const Cell> row) {
  const auto is_null = [&](size_t i) { return row[i].state == Cell::State::kNull; };
  if (row.empty() || std::none_of(entry.required.begin(), entry.required.end(), is_null)) [[likely]]
    return;
  Table table = entry.bound->table;
  for (const size_t i : entry.required) table.columns[i].nullable = is_null(i);
  Compile(entry, std::move(table));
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

absl::StatusOr<Relations::Found> Relations::FindTruncated(std::span<const uint32_t> truncated,
                                                          size_t index, ChangePlace place) {
  const uint32_t oid = truncated[index];
  ASSIGN_OR_RETURN(const Found found, Find(oid, {.operation = Operation::kTruncate}, place));
  const Attribution& own = entries_.at(oid).attribution;
  if (found.bound == nullptr || own.table == oid) return found;
  for (const uint32_t earlier : truncated.first(index)) {
    ASSIGN_OR_RETURN(const Found other, Find(earlier, {.operation = Operation::kTruncate}, place));
    if (other.bound != nullptr && other.bound->table.oid == own.table) return Found{};
  }
  // A partition that is new, and was spared, has not been announced.
  RETURN_IF_ERROR(keeper_.LookAtChanges());
  RETURN_IF_ERROR(audit_());
  truncate_ = AttributeTruncate(keeper_.catalog(), keeper_.inventory(), truncated, place, own);
  if (truncate_.question) return Found{.question = &*truncate_.question};
  if (truncate_.is_sent()) return found;
  LogWarning("only some partitions of ", own.name.QualifiedName(),
             " were truncated. No event says ",
             "so, just as PostgreSQL publishes none under publish_via_partition_root");
  return Found{};
}

}  // namespace walpost

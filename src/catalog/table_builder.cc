#include "walpost/catalog/table_builder.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

using Cells = std::vector<int>;

std::optional<int> FindCell(const Table& table, const std::string& name) {
  for (int i = 0; i < std::ssize(table.columns); ++i) {
    if (table.columns[i].name == name) return i;
  }
  return std::nullopt;
}

// Empty unless the table has them all.
Cells CellsOf(const std::vector<int>& numbers, const TableFacts& facts, const Table& table) {
  Cells cells;
  for (const int number : numbers) {
    for (const ColumnFacts& each : facts.columns) {
      if (each.number != number) continue;
      if (const std::optional<int> cell = FindCell(table, each.column.name)) cells.push_back(*cell);
    }
  }
  return cells.size() == numbers.size() ? cells : Cells();
}

std::string KeyFault(const Table& table, const std::string& cause) {
  return absl::StrCat(
      cause, ". Name the key to use, as in message.key.columns=", table.QualifiedName(), ":COLUMN");
}

// Empty if the stream has the whole key.
std::string UnstreamedKeyFault(const Table& table, const TableVersion& version) {
  for (const KeyColumn& column : version.key) {
    if (column.position >= 0 || FindCell(table, column.name)) continue;
    return KeyFault(
        table, absl::StrCat("the stream leaves out the key column ", table.QualifiedName(), ".",
                            column.name, ", which is generated or not in the publication's list"));
  }
  return "";
}

// Finds the key that a table had at the time of a change.
class KeyFinder {
 public:
  KeyFinder(Table& table, KnownTable::Around around, uint32_t created_xid, bool is_partition)
      : table_(table), created_xid_(created_xid), is_partition_(is_partition) {
    if (around.before != nullptr && !around.before->dropped) before_ = around.before;
    if (around.after != nullptr && !around.after->dropped) after_ = around.after;
  }

  void Find(uint32_t xid) {
    Cells identity;
    for (int i = 0; i < std::ssize(table_.columns); ++i) {
      if (table_.columns[i].in_replica_identity) identity.push_back(i);
    }
    if (table_.replica_identity == 'd' && !identity.empty()) return OrderPrimaryKey(identity);
    if (table_.replica_identity == 'd') {
      // The WAL says that there was no primary key then, or none that it carries.
      for (const TableVersion** version : {&before_, &after_}) {
        if (*version == nullptr || !(*version)->key_is_default_identity) continue;
        if (table_.key_fault.empty()) table_.key_fault = UnstreamedKeyFault(table_, **version);
        *version = nullptr;
      }
      if (before_ == nullptr && (after_ == nullptr || XidPrecedes(xid, after_->key_xid))) return;
    }
    const TableVersion* version = Choose(xid);
    const std::optional<Cells> cells = version ? Resolve(*version) : std::nullopt;
    if (version != nullptr) table_.key_fault = UnstreamedKeyFault(table_, *version);
    if (cells) {
      table_.record_key = *cells;
    } else if (table_.key_fault.empty()) {
      table_.key_fault = KeyFault(
          table_, absl::StrCat("the key of ", table_.QualifiedName(),
                               " has changed or gone since this change, and under its replica "
                               "identity the WAL does not say what it was"));
    }
  }

 private:
  // Under the default identity the WAL marks the primary key's columns. Only their order is not in
  // it.
  void OrderPrimaryKey(const Cells& identity) {
    table_.record_key = identity;
    for (const TableVersion* version : {before_, after_}) {
      if (version == nullptr || !version->key_is_default_identity) continue;
      const std::optional<Cells> cells = Resolve(*version);
      if (!cells || !absl::c_is_permutation(*cells, identity)) continue;
      table_.record_key = *cells;
      table_.key_fault = UnstreamedKeyFault(table_, *version);
      return;
    }
  }

  // Null if the change may lie on either side of a change of the key.
  const TableVersion* Choose(uint32_t xid) const {
    if (after_ == nullptr) return before_;
    const auto same = [](const KeyColumn& a, const KeyColumn& b) { return a.number == b.number; };
    if (before_ != nullptr && absl::c_equal(before_->key, after_->key, same))
      return Resolve(*before_) ? before_ : after_;
    if (after_->key.empty()) return before_ == nullptr ? after_ : nullptr;
    // The new key held for all rows by the time that a later transaction could commit. An earlier
    // one proves nothing, since the index's row may have been written again after the key was made.
    if (XidPrecedes(after_->key_xid, xid)) return after_;
    const bool had_none = before_ != nullptr && before_->key.empty();
    // The transaction that made the key may have written rows under another before it did.
    if (xid == after_->key_xid) return had_none || xid == created_xid_ ? after_ : nullptr;
    return had_none ? before_ : nullptr;
  }

  // The cells of those of the version's key columns that the stream has.
  std::optional<Cells> Resolve(const TableVersion& version) const {
    Cells cells;
    for (const KeyColumn& column : version.key) {
      const std::optional<int> cell =
          KeepsItsPlace(column) ? column.position : FindCell(table_, column.name);
      if (cell) cells.push_back(*cell);
      if (!cell && column.position >= 0) return std::nullopt;
    }
    return cells;
  }

  // A column moves only forwards, when one before it is dropped. So if it is in the same place on
  // both sides of the change, it was there in between, whatever it was called. A partition may have
  // its columns in another order than its parent.
  bool KeepsItsPlace(const KeyColumn& column) const {
    const auto has_it = [&](const TableVersion* version) {
      return version != nullptr && absl::c_any_of(version->key, [&](const KeyColumn& other) {
               return other.number == column.number && other.position == column.position;
             });
    };
    return !is_partition_ && column.position >= 0 && column.position < std::ssize(table_.columns) &&
           has_it(after_) && (has_it(before_) || column.position == column.number - 1);
  }

  Table& table_;
  uint32_t created_xid_;
  bool is_partition_;
  const TableVersion* before_ = nullptr;
  const TableVersion* after_ = nullptr;
};

const KnownType* FindKnownType(const KnownTable* table, uint32_t oid) {
  for (size_t i = 0; table != nullptr && i < table->versions.size(); ++i) {
    for (const KnownType& type : table->versions[i].types) {
      if (type.oid == oid) return &type;
    }
  }
  return nullptr;
}

// Today's type, else the remembered one. Failing that, the stream has announced its name, which for
// a domain is that of its base type.
std::shared_ptr<const TypeInfo> TypeOf(uint32_t oid, const std::string& announced_name,
                                       const Types& types, const KnownTable* table) {
  if (const auto found = types.find(oid); found != types.end()) return found->second;
  TypeInfo type = {.oid = oid, .name = announced_name};
  if (const KnownType* known = FindKnownType(table, oid)) {
    type = {.oid = oid,
            .name = known->name,
            .kind = static_cast<TypeInfo::Kind>(known->kind),
            .base = known->base != 0 ? TypeOf(known->base, "", types, table) : nullptr,
            .base_modifier = known->base_modifier,
            .labels = known->labels};
  } else if (announced_name.empty()) {
    type = {.oid = oid, .name = absl::StrCat(oid), .kind = TypeInfo::Kind::kOther};
  }
  return std::make_shared<TypeInfo>(std::move(type));
}

}  // namespace

Table CurrentTable(const TableFacts& facts, const CatalogTable& table, const TableName& reported,
                   bool for_snapshot) {
  Table built = {.oid = facts.oid,
                 .schema = reported.schema,
                 .name = reported.name,
                 .replica_identity = facts.replica_identity};
  for (const ColumnFacts& each : facts.columns) {
    if (IsStreamed(each, table) || (for_snapshot && table.column_list.empty()))
      built.columns.push_back(each.column);
  }
  built.key = CellsOf(facts.key, facts, built);
  built.record_key = CellsOf(facts.record_key, facts, built);
  built.key_fault = UnstreamedKeyFault(built, VersionOf(facts, table));
  built.encoding = table.format.encoding;
  built.money_digits = table.format.money_digits;
  built.for_snapshot = for_snapshot;
  return built;
}

std::vector<uint32_t> TypesToRead(const pgoutput::Relation& relation, TableKnowledge knowledge) {
  std::vector<uint32_t> oids;
  for (const pgoutput::RelationColumn& column : relation.columns) {
    for (uint32_t oid = column.type_oid; oid != 0 && !absl::c_linear_search(oids, oid);) {
      oids.push_back(oid);
      const KnownType* known = FindKnownType(knowledge.remembered, oid);
      oid = known != nullptr ? known->base : 0;
    }
  }
  return oids;
}

Table HistoricTable(const pgoutput::Relation& relation, const Attribution& attribution,
                    ChangePlace place, TableKnowledge knowledge, const Types& types,
                    const TextFormat& format) {
  Table table = {.oid = attribution.table,
                 .schema = attribution.name.schema,
                 .name = attribution.name.name,
                 .replica_identity = relation.replica_identity};
  table.encoding = format.encoding;
  table.money_digits = format.money_digits;
  std::map<std::string, const Column*> today;
  for (size_t i = 0; knowledge.today != nullptr && i < knowledge.today->columns.size(); ++i)
    today[knowledge.today->columns[i].column.name] = &knowledge.today->columns[i].column;
  for (const pgoutput::RelationColumn& announced : relation.columns) {
    Column& column = table.columns.emplace_back();
    column.name = announced.name;
    column.type = TypeOf(announced.type_oid, announced.type_name, types, knowledge.remembered);
    column.type_modifier = announced.type_modifier;
    column.in_replica_identity = announced.in_replica_identity;
    const Column* now = today[announced.name];
    if (now == nullptr) continue;
    column.generated = now->generated;
    column.nullable = now->nullable;
    // A default that was written for the column's later type says nothing about this one.
    if (now->type->oid == announced.type_oid) column.default_expression = now->default_expression;
  }
  const KnownTable::Around around = knowledge.remembered != nullptr
                                        ? knowledge.remembered->VersionsAround(place.ref.commit_lsn)
                                        : KnownTable::Around();
  const uint32_t created_xid =
      knowledge.remembered != nullptr ? knowledge.remembered->created_xid : 0;
  KeyFinder(table, around, created_xid, /*is_partition=*/relation.oid != attribution.table)
      .Find(place.xid);
  // Where both are known, a row is told from others by the same columns as in a snapshot.
  if (knowledge.today != nullptr && !table.record_key.empty())
    table.key = CellsOf(knowledge.today->key, *knowledge.today, table);
  if (table.key.empty()) table.key = table.record_key;
  return table;
}

}  // namespace walpost

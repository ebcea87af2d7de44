#include "walpost/catalog/attribution.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/catalog/hidden_columns.h"

namespace walpost {
namespace {

// Whose partition a table was when a change was made.
struct Parentage {
  bool certain = true;
  // If certain, its parent or zero. If not, the one that it may have had, or zero for any.
  uint32_t parent = 0;
};

constexpr Parentage kNoParent;

// ATTACH, DETACH and DROP lock the partition, so each of its changes lies wholly on one side of
// them. A transaction that began earlier than theirs is on the early side in all but the rarest
// case. One that began later may still have got the lock first, and so proves nothing about a
// detach.
Parentage ParentAt(const KnownTable& table, ChangePlace place, bool published_on_its_own) {
  auto [before, after] = table.VersionsAround(place.ref.commit_lsn);
  // A look takes time, and may have missed a move that committed before its LSN.
  while (after != nullptr && after != &table.versions.back() && after[1].moved_xid != 0 &&
         after[1].moved_xid != after->moved_xid && XidPrecedes(after[1].moved_xid, place.xid)) {
    before = after++;
  }
  const uint32_t old_parent = before != nullptr ? before->parent : 0;
  if (after == nullptr || after->dropped) {
    // A table that is gone has left no trace, so it may have been attached before it went.
    const bool gone = after != nullptr || before == nullptr || before->dropped;
    return {.certain = old_parent != 0 || !gone, .parent = old_parent};
  }
  if (before != nullptr && before->parent == after->parent && before->moved_xid == after->moved_xid)
    return {.parent = old_parent};
  const bool began_earlier = XidPrecedes(place.xid, after->moved_xid);
  if (after->parent != 0) {
    // A transaction that is older than the table itself came to it through the parent.
    const bool attached = !began_earlier || after->moved_xid == table.created_xid ||
                          XidPrecedes(place.xid, table.created_xid);
    return {.certain = attached, .parent = after->parent};
  }
  if (after->moved_xid == 0) return kNoParent;
  // Once it is detached, only a listing of its own can put its changes into the stream.
  if (old_parent != 0)
    return {.certain = began_earlier || !published_on_its_own, .parent = old_parent};
  return {.certain = !began_earlier};
}

// A partition has exactly its parent's columns, so it cannot lack one that the parent had both
// before and after the change. Columns can rule a parent out in this way, but never in.
bool CouldBePartition(const pgoutput::Relation& relation, const KnownTable& parent,
                      Lsn commit_lsn) {
  const auto has = [&](const std::string& name) {
    return absl::c_any_of(relation.columns, [&](const auto& each) { return each.name == name; });
  };
  const auto [before, after] = parent.VersionsAround(commit_lsn);
  if (before != nullptr && before->dropped) return false;
  if (before == nullptr || (after != nullptr && after->dropped)) {
    const TableVersion* seen = before != nullptr ? before : after;
    return seen != nullptr && absl::c_any_of(seen->columns, has);
  }
  return absl::c_all_of(before->columns, [&, after = after](const std::string& name) {
    return has(name) || (after != nullptr && !absl::c_linear_search(after->columns, name));
  });
}

Attribution Ask(const Catalog& catalog, Question question) {
  const KnownTable* table = catalog.Find(question.about);
  const TableAnswer* answer = table != nullptr ? table->FindAnswer(question.id) : nullptr;
  if (answer == nullptr) return {.question = std::move(question)};
  if (answer->send_as == 0) return {};
  for (const Question::Choice& choice : question.choices) {
    if (choice.oid == answer->send_as) return {choice.oid, choice.name};
  }
  return {.question = std::move(question)};
}

bool PublishedOnItsOwn(const Inventory& inventory, uint32_t oid) {
  const CatalogTable* table = inventory.Find(oid);
  return table == nullptr || inventory.IsPublished(*table);
}

// The captured table that a change of a partition of `oid` belongs to.
Attribution AttributeAncestor(const Catalog& catalog, const Inventory& inventory, uint32_t oid,
                              ChangePlace place) {
  for (size_t depth = 0; depth <= catalog.tables().size(); ++depth) {
    const KnownTable* table = catalog.Find(oid);
    if (table == nullptr) break;
    if (catalog.Captures(table->name)) return {oid, table->name};
    if (catalog.Captures(table->captured_as)) return AttributeRenamed(catalog, *table, table->name);
    oid = ParentAt(*table, place, PublishedOnItsOwn(inventory, oid)).parent;
  }
  return {};
}

Attribution AttributePartition(const Catalog& catalog, const Inventory& inventory,
                               const pgoutput::Relation& relation, const KnownTable& table,
                               ChangePlace place) {
  const Parentage parentage = ParentAt(table, place, PublishedOnItsOwn(inventory, table.oid));
  Attribution through_parent = AttributeAncestor(catalog, inventory, parentage.parent, place);
  // With that option, the change of a published table's partition would have come as that table's.
  const Lsn via_root_since = catalog.header().via_root_since;
  const bool via_root = via_root_since && via_root_since <= place.ref.commit_lsn;
  const CatalogTable* parent_today = inventory.Find(parentage.parent);
  if (via_root && parent_today != nullptr && inventory.IsPublished(*parent_today)) return {};
  if (parentage.certain || through_parent.question) return through_parent;
  Question question = {relation.oid, "partition"};
  if (through_parent.is_sent()) {
    question.choices = {{through_parent.table, through_parent.name}};
  } else if (!via_root) {
    for (const auto& [oid, parent] : catalog.tables()) {
      if (parent.partitioned && catalog.Captures(parent.captured_as) &&
          CouldBePartition(relation, parent, place.ref.commit_lsn)) {
        question.choices.push_back({oid, parent.captured_as});
      }
    }
  }
  if (question.choices.empty()) return {};
  question.text = absl::StrCat(
      relation.schema, ".", relation.name, " has been attached, detached or dropped since this ",
      "change, and PostgreSQL no longer tells whether it was then a partition of ",
      question.choices.front().name.QualifiedName(),
      question.choices.size() > 1 ? " or another" : "",
      " (a publication with publish_via_partition_root leaves no such doubt)");
  return Ask(catalog, std::move(question));
}

}  // namespace

Attribution Attribute(const Catalog& catalog, const Inventory& inventory,
                      const pgoutput::Relation& relation, const TableFacts* facts,
                      ChangePlace place) {
  const TableName name = {relation.schema, relation.name};
  if (catalog.Captures(name)) return {relation.oid, name};
  const KnownTable* known = catalog.Find(relation.oid);
  if (known != nullptr && !known->captured_as.empty() && known->captured_since <= place.ref) {
    Attribution renamed = AttributeRenamed(catalog, *known, name);
    if (renamed.is_sent() || renamed.question) return renamed;
  }
  if (!PartitionsFollowParent(catalog.settings().capture)) return {};
  if (known != nullptr && !known->versions.empty())
    return AttributePartition(catalog, inventory, relation, *known, place);
  // Of a table that never concerned the connector, only today is known.
  KnownTable stranger = {.oid = relation.oid};
  if (facts != nullptr) {
    stranger.created_xid = facts->traces.created_xid;
    stranger.versions = {
        {.since = {~uint64_t{0}}, .parent = facts->parent, .moved_xid = facts->traces.moved_xid}};
  }
  return AttributePartition(catalog, inventory, relation, stranger, place);
}

Attribution AttributeRenamed(const Catalog& catalog, const KnownTable& table,
                             const TableName& name) {
  // Masks, keys and routes go by the name in the config, so that is the one to report it under.
  if (catalog.Captures(table.name)) return {table.oid, table.name};
  if (!catalog.Captures(table.captured_as)) return {};
  const TableFilter& filter = catalog.settings().capture;
  if (!NameFilter{.exclude = filter.schemas.exclude}.Allows(name.schema) ||
      !NameFilter{.exclude = filter.tables.exclude}.Allows(name.QualifiedName())) {
    return {};
  }
  if (table.outbox) return {table.oid, table.captured_as};
  const std::string now = name.QualifiedName();
  return Ask(catalog,
             {table.oid,
              absl::StrCat("name ", now),
              absl::StrCat("the table ", table.captured_as.QualifiedName(), " was renamed to ", now,
                           ", which the config does not capture. To send it under the new name, "
                           "put that into the config's include list and restart"),
              {{table.oid, table.captured_as}}});
}

Attribution KeepHiddenColumnsHidden(const Catalog& catalog, const TableRules& rules,
                                    const pgoutput::Relation& relation, const TableFacts* today,
                                    ChangePlace place, Attribution sent) {
  const KnownTable* table = catalog.Find(sent.table);
  if (table == nullptr) return sent;
  for (const Exposure& exposure :
       FindExposures(*table, today, relation, sent.name, place.ref.commit_lsn, rules)) {
    Attribution answer =
        Ask(catalog, {table->oid, exposure.question, exposure.cause, {{sent.table, sent.name}}});
    if (!answer.is_sent()) return answer;
  }
  return sent;
}

Attribution AttributeTruncate(const Catalog& catalog, const Inventory& inventory,
                              std::span<const uint32_t> truncated, ChangePlace place,
                              Attribution sent) {
  std::string doubtful;
  for (const auto& [oid, table] : catalog.tables()) {
    // A table that a later transaction created was not there to be spared.
    if (table.partitioned || absl::c_linear_search(truncated, oid) ||
        (table.VersionsAround(place.ref.commit_lsn).before == nullptr &&
         XidPrecedes(place.xid, table.created_xid))) {
      continue;
    }
    const Parentage parentage = ParentAt(table, place, /*published_on_its_own=*/true);
    if (AttributeAncestor(catalog, inventory, parentage.parent, place).table != sent.table)
      continue;
    if (parentage.certain && !table.dropped()) return {};
    doubtful = table.name.QualifiedName();
  }
  if (doubtful.empty()) return sent;
  return Ask(catalog,
             {sent.table,
              absl::StrCat("truncate ", place.ref.commit_lsn.ToString()),
              absl::StrCat("a TRUNCATE emptied all of ", sent.name.QualifiedName(), " unless ",
                           doubtful, " was then its partition, which PostgreSQL no longer tells"),
              {{sent.table, sent.name}}});
}

}  // namespace walpost

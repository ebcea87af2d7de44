#include "walpost/feed/streamed_inserts.h"

#include "absl/algorithm/container.h"
#include "absl/hash/hash.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

// Far more than the transactions that are open at one moment have written.
constexpr size_t kMostSentRows = 400'000;

bool IsGenerated(const Column& column) { return column.generated; }
bool IsGenerated(const pgoutput::RelationColumn& /*column*/) { return false; }

// Of the key if that identifies the row, and otherwise of all the columns that a stream usually
// has, and of the transaction, since an old row may be the new one's twin. The names count too, or
// a value of an earlier key could pass for one of today's.
template <typename Columns>
uint64_t DigestOf(const Columns& columns, std::span<const Cell> row,
                  const std::vector<KeyColumn>& key, uint32_t xid) {
  const auto hash = [&](size_t i) {
    return absl::HashOf(columns[i].name, row[i].text, row[i].state);
  };
  uint64_t digest = 0;
  size_t found = 0;
  for (size_t i = 0; i < row.size() && found < key.size(); ++i) {
    const auto is_it = [&](const KeyColumn& part) { return part.name == columns[i].name; };
    if (row[i].state != Cell::State::kText || absl::c_none_of(key, is_it)) continue;
    digest += hash(i);
    ++found;
  }
  if (found == key.size() && found > 0) return digest;
  digest += absl::HashOf(xid);
  for (size_t i = 0; i < row.size(); ++i) {
    if (!IsGenerated(columns[i])) digest += hash(i);
  }
  return digest;
}

}  // namespace

void StreamedInserts::Watch(const std::vector<uint32_t>& oids) {
  auto before = std::exchange(watched_, {});
  rows_ = 0;
  for (const uint32_t oid : oids) {
    const auto [entry, is_new] = watched_.try_emplace(oid, std::move(before[oid]));
    if (is_new) rows_ += entry->second.size();
  }
  absl::erase_if(sent_, [&](const auto& entry) { return !watched_.contains(entry.first); });
}

const std::vector<KeyColumn>& StreamedInserts::KeyOf(uint32_t oid) const {
  static const std::vector<KeyColumn> kNone;
  const KnownTable* known = catalog_.Find(oid);
  return known == nullptr || known->versions.empty() ? kNone : known->versions.back().key;
}

void StreamedInserts::Note(uint32_t oid, const pgoutput::Relation& relation, const Change& change,
                           uint32_t xid) {
  const auto found = watched_.find(oid);
  if (found == watched_.end()) return;
  absl::flat_hash_set<uint64_t>& rows = found->second;
  const std::vector<KeyColumn>& key = KeyOf(oid);
  if (change.operation != Operation::kInsert || change.after.size() != relation.columns.size())
    return;
  if (rows_ < kMostRows) {
    rows_ += rows.insert(DigestOf(relation.columns, change.after, key, xid)).second ? 1 : 0;
  } else if (!std::exchange(warned_, true)) {
    LogWarning("over ", kMostRows, " rows were inserted into tables whose snapshot is unfinished; ",
               "it may send the later ones a second time");
  }
}

// The catalog may have forgotten how such a change was judged, so this goes only by what is sure.
void StreamedInserts::NoteRepeated(const pgoutput::Relation& relation, const Change& change,
                                   ChangePlace place) {
  const KnownTable* known = catalog_.Find(relation.oid);
  while (known != nullptr && !watched_.contains(known->oid) && !known->versions.empty())
    known = catalog_.Find(known->versions.back().parent);
  if (known != nullptr && known->captured_since <= place.ref)
    Note(known->oid, relation, change, place.xid);
}

bool StreamedInserts::Take(const Table& table, std::span<const Cell> row, uint32_t xmin) {
  const auto found = watched_.find(table.oid);
  if (found == watched_.end() || found->second.empty()) return false;
  const size_t taken = found->second.erase(DigestOf(table.columns, row, KeyOf(table.oid), xmin));
  rows_ -= taken;
  return taken > 0;
}

void StreamedInserts::NoteSentBefore(uint32_t xid, const Table& table, std::span<const Cell> row) {
  Sent& sent = sent_[table.oid];
  sent.before_xid = xid;
  if (sent.newer.size() >= kMostSentRows) sent.older = std::exchange(sent.newer, {});
  sent.newer.insert(DigestOf(table.columns, row, {}, 0));
}

bool StreamedInserts::WasSent(uint32_t xid, const Table& table, const Change& change) const {
  const auto found = sent_.find(table.oid);
  if (found == sent_.end() || change.operation != Operation::kInsert ||
      !XidPrecedes(xid, found->second.before_xid)) {
    return false;
  }
  const uint64_t digest = DigestOf(table.columns, change.after, {}, 0);
  return found->second.newer.contains(digest) || found->second.older.contains(digest);
}

}  // namespace walpost

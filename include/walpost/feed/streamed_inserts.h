#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "walpost/catalog/attribution.h"
#include "walpost/catalog/catalog.h"
#include "walpost/model/change.h"
#include "walpost/pgoutput/decoder.h"

namespace walpost {

// A snapshot that is read while the stream runs sees the rows that the stream has inserted too.
// This remembers them, by a hash of 8 bytes, so that they are not sent twice. Whatever it does not
// know of is sent, so it can cause a repeat but no loss.
class StreamedInserts {
 public:
  static constexpr size_t kMostRows = 3'500'000;

  explicit StreamedInserts(const Catalog& catalog) : catalog_(catalog) {}

  // From now on it notes the changes of just these tables.
  void Watch(const std::vector<uint32_t>& oids);
  bool is_watching() const { return !watched_.empty(); }

  // For a change that is or was sent as one of the table `oid`.
  void Note(uint32_t oid, const pgoutput::Relation& relation, const Change& change, uint32_t xid);
  // For a change of a transaction that an earlier session has delivered.
  void NoteRepeated(const pgoutput::Relation& relation, const Change& change, ChangePlace place);
  // Whether the stream has inserted this row. Each insert answers for one row only.
  bool Take(const Table& table, std::span<const Cell> row, uint32_t xmin);

  // The other way round. A snapshot has sent this row, as one from before the transaction `xid`.
  // But ids are not in commit order, so the stream may yet bring one of the last such rows.
  void NoteSentBefore(uint32_t xid, const Table& table, std::span<const Cell> row);
  bool WasSent(uint32_t xid, const Table& table, const Change& change) const;

 private:
  struct Sent {
    uint32_t before_xid = 0;
    absl::flat_hash_set<uint64_t> newer;
    absl::flat_hash_set<uint64_t> older;
  };

  const std::vector<KeyColumn>& KeyOf(uint32_t oid) const;

  const Catalog& catalog_;
  absl::flat_hash_map<uint32_t, absl::flat_hash_set<uint64_t>> watched_;
  absl::flat_hash_map<uint32_t, Sent> sent_;
  size_t rows_ = 0;
  bool warned_ = false;
};

}  // namespace walpost

#include "walpost/feed/row_hash.h"

#include <functional>
#include <string_view>

#include "absl/hash/hash.h"

namespace walpost {
namespace {

constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;

// Generated columns do not count, because a snapshot has them and the stream usually does not.
template <typename Hash>
uint64_t HashRow(const Table& table, std::span<const Cell> row, Hash hash, uint64_t state) {
  const auto add = [&](const Cell& cell) {
    state = state * kOddMultiplier + hash(cell.text) + static_cast<uint64_t>(cell.state);
  };
  for (const int column : table.key) add(row[column]);
  for (size_t i = 0; table.key.empty() && i < row.size(); ++i) {
    if (!table.columns[i].generated) add(row[i]);
  }
  return state;
}

uint64_t StableHash(absl::string_view text) {
  return std::hash<std::string_view>()(std::string_view(text.data(), text.size()));
}

}  // namespace

EventRef RefOfRow(const Table& table, std::span<const Cell> row) {
  const uint64_t name = StableHash(table.schema) * kOddMultiplier + StableHash(table.name);
  return EventRef::InSnapshot(HashRow(table, row, StableHash, name));
}

RowDigest DigestOfRow(const Table& table, std::span<const Cell> row) {
  // By OID: the table may have been renamed since the change, or replaced by one of its name.
  return {HashRow(table, row, StableHash, table.oid),
          HashRow(table, row, absl::Hash<absl::string_view>(), table.oid)};
}

}  // namespace walpost

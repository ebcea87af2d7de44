#include "walpost/feed/row_hash.h"

#include <functional>
#include <string_view>

namespace walpost {
namespace {

constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;

uint64_t HashText(absl::string_view text) {
  return std::hash<std::string_view>()(std::string_view(text.data(), text.size()));
}

// Generated columns do not count, because a snapshot has them and the stream usually does not.
uint64_t HashRow(const Table& table, std::span<const Cell> row, uint64_t state) {
  const auto add = [&](const Cell& cell) {
    state = state * kOddMultiplier + HashText(cell.text) + static_cast<uint64_t>(cell.state);
  };
  for (const int column : table.key) add(row[column]);
  for (size_t i = 0; table.key.empty() && i < row.size(); ++i) {
    if (!table.columns[i].generated) add(row[i]);
  }
  return state;
}

}  // namespace

EventRef RefOfRow(const Table& table, std::span<const Cell> row) {
  const uint64_t name = HashText(table.schema) * kOddMultiplier + HashText(table.name);
  return EventRef::InSnapshot(HashRow(table, row, name));
}

}  // namespace walpost

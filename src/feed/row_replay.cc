#include "walpost/feed/row_replay.h"

#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {

absl::StatusOr<Feed::Pumped> RowReplay::Pump(size_t most_events, ReplayOutput& out) {
  ASSIGN_OR_RETURN(const std::vector<RowRef> rows, next_rows_(most_events));
  if (rows.empty()) return Feed::Pumped::kDone;
  const PlannedTable& table = tables_[rows.front().table];
  size_t found = 0;
  RETURN_IF_ERROR(reader_.Fetch(table, rows, [&](const RowRef& row, std::span<const Cell> cells) {
    ++found;
    const Change change = {.after = cells};
    const std::string id = table.plan->EventId(change);
    return out.Send(id, table.plan->Process(change, ProvenanceOf(row, clock_.WallTimeUs())));
  }));
  if (found < rows.size()) {
    LogWarning(rows.size() - found, " of the chosen rows of ", table.name(),
               " have changed, moved or gone, and are not sent; run the command again for them");
  }
  return Feed::Pumped::kMore;
}

}  // namespace walpost

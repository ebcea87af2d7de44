#pragma once

#include <functional>
#include <span>
#include <vector>

#include "walpost/feed/planned_table.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/ports/outbox_reader.h"

namespace walpost {

// Replays rows that were chosen before. One that has changed, moved or gone since is not sent.
class RowReplay : public ReplaySource {
 public:
  // Gives up to that many rows, all of one table, and none at the end.
  using NextRows = std::function<absl::StatusOr<std::vector<RowRef>>(size_t most_rows)>;

  // `tables` are by their index.
  RowReplay(const Clock& clock, OutboxReader& reader, std::span<const PlannedTable> tables,
            NextRows next_rows)
      : clock_(clock), reader_(reader), tables_(tables), next_rows_(std::move(next_rows)) {}

  absl::StatusOr<Feed::Pumped> Pump(size_t most_events, ReplayOutput& out) override;

 private:
  const Clock& clock_;
  OutboxReader& reader_;
  std::span<const PlannedTable> tables_;
  NextRows next_rows_;
};

}  // namespace walpost

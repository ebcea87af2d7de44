// Writes numbered events to the scratch table.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "walpost/engine/event_metrics.h"
#include "walpost/postgres/scratch_sql.h"
#include "walpost/scratch/pauses.h"
#include "walpost/scratch/verdict.h"

namespace walpost {

struct LoadShape {
  int keys = 1;
  int64_t size_bytes = 0;
  int64_t rate = 0;                // Events a second.
  int64_t commits_per_second = 0;  // At most. Where commits are slower, each takes more events.
  bool rolls_back = false;         // Every tenth transaction.
  const EventMetrics* relay = nullptr;  // If set, the slot is watched for early acknowledgements.
};

// Commits `count` events from `first` on, as fast as the server takes them.
absl::Status WriteBacklog(Connection& connection, const std::string& name, const LoadShape& shape,
                          int64_t first, int64_t count);

// A steady load from one connection, which follows the primary. So the events commit in the order
// of their numbers. One thread calls Run(), and any the rest.
class SteadyLoad {
 public:
  struct View {
    int64_t next = 0;  // The number of the next event.
    std::string server;
    std::string trouble;  // Why it cannot write now.
    bool slot_was_early = false;
  };

  // The events before `first` are committed already.
  SteadyLoad(const DatabaseSettings& database, const LoadShape& shape, int64_t first,
             absl::Time now);

  // Until a stop is requested.
  absl::Status Run(const Clock& clock);

  View view() const;
  std::vector<Answer> answers() const;
  // When its COMMIT was sent.
  std::optional<absl::Time> CommitTimeOf(int64_t number) const;
  Pauses pauses(absl::Time now);

 private:
  absl::Status WriteUntilFailure(const Clock& clock);
  absl::Status Write(Connection& connection, int64_t count, bool commits);
  absl::Status WatchSlot(Connection& connection, std::deque<SlotSample>& samples);

  const DatabaseSettings& database_;
  const LoadShape shape_;
  mutable std::mutex mutex_;
  View view_;
  std::vector<Answer> answers_;
  std::vector<std::pair<int64_t, absl::Time>> commits_;  // By each transaction's first number.
  Pauses pauses_;
};

}  // namespace walpost

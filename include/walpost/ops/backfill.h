// `walpost backfill`: has the running relay send tables' rows again, beside its stream. The command
// only leaves a request in the position topic, and watches the position there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/ops/connector.h"
#include "walpost/position/snapshot_job.h"

namespace walpost {

inline constexpr int64_t kHighestBackfillRate = 100'000'000;
inline constexpr absl::Duration kBackfillWatchInterval = absl::Milliseconds(200);

struct BackfillArguments {
  std::vector<std::string> tables;
  std::string where;
  std::optional<int64_t> rate;
  BackfillRequest::Action action = BackfillRequest::Action::kStart;
  bool yes = false;
  bool no_wait = false;
};

struct BackfillState {
  enum class Stage { kPlanned, kRequested, kRunning, kPaused, kDone, kFailed, kCancelled };

  Stage stage = Stage::kPlanned;
  SnapshotJob job;
  std::vector<std::string> tables;  // Those that are left.
};

struct BackfillProgress {
  std::string id;
  bool goes_on = false;  // It has neither ended nor been paused.
  int64_t rows = 0;
  int64_t estimated_rows = 0;
  std::string hold;  // What the relay is held at, if anything.
};

struct BackfillOutcome {
  std::vector<BackfillState> backfills;
  bool relay_is_running = false;
  bool failed = false;  // The backfill that the command waited for has not sent all its rows.
  std::optional<BackfillProgress> awaited;
};

// Checks the tables and the condition against the database, and changes nothing.
absl::StatusOr<SnapshotJob> PlanBackfill(Connector& connector,
                                         const std::vector<std::string>& tables,
                                         const std::string& where, int64_t rows_per_second);
// Returns once a relay has taken the job, or it is stored for a relay that is stopped or held.
absl::Status SubmitBackfill(Connector& connector, const SnapshotJob& job);
// Returns the job once it has ended or is paused, however long that takes.
absl::StatusOr<SnapshotJob> AwaitBackfill(Connector& connector, const std::string& id);
// Calls `look` until the backfill goes on no more, also through outages.
absl::Status AwaitBackfill(const std::string& id,
                           absl::FunctionRef<absl::StatusOr<BackfillProgress>()> look,
                           absl::Duration interval, const Clock& clock);

// With no tables and no action it lists the backfills, or that of `id`. It waits for none: if the
// outcome is `awaited`, FollowBackfill() gives the later ones.
absl::StatusOr<BackfillOutcome> RunBackfill(Connector& connector,
                                            const BackfillArguments& arguments,
                                            const std::string& id);
absl::StatusOr<BackfillOutcome> FollowBackfill(Connector& connector, const std::string& id);

}  // namespace walpost

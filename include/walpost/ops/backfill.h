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

struct BackfillArguments {
  std::vector<std::string> tables;
  std::string where;
  std::optional<int64_t> rate;
  BackfillRequest::Action action = BackfillRequest::Action::kStart;
  std::string id;
  bool yes = false;
  bool no_wait = false;
};

struct BackfillState {
  enum class Stage { kPlanned, kRequested, kRunning, kPaused, kDone, kFailed, kCancelled };

  Stage stage = Stage::kPlanned;
  SnapshotJob job;
  std::vector<std::string> tables;  // Those that are left.
};

struct BackfillOutcome {
  std::vector<BackfillState> backfills;
  bool relay_is_running = false;
  bool failed = false;  // The backfill that the command waited for has not sent all its rows.
};

// Checks the tables and the condition against the database, and changes nothing.
absl::StatusOr<SnapshotJob> PlanBackfill(Connector& connector,
                                         const std::vector<std::string>& tables,
                                         const std::string& where, int64_t rows_per_second);
// Returns once a relay has taken the job, or it is stored for a relay that is stopped or held.
absl::Status SubmitBackfill(Connector& connector, const SnapshotJob& job);
// Returns the job once it has ended or is paused, however long that takes.
absl::StatusOr<SnapshotJob> AwaitBackfill(Connector& connector, const std::string& id,
                                          absl::FunctionRef<void(const SnapshotJob&)> progress);

// With no tables and no action it lists the backfills.
absl::StatusOr<BackfillOutcome> RunBackfill(
    Connector& connector, const BackfillArguments& arguments,
    absl::FunctionRef<void(int64_t done, int64_t total)> progress);

}  // namespace walpost

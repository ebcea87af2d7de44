#include "walpost/feed/backfill_requests.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/json.h"

namespace walpost {
namespace {

void StartBackfill(SnapshotJob job, Snapshots& snapshots) {
  job.kind = SnapshotJob::Kind::kBackfill;
  // The command repeats a request that it cannot see was taken.
  if (snapshots.FindBackfill(job.id) != nullptr) return;
  if (HasRoomFor(snapshots, job)) return snapshots.jobs.push_back(std::move(job));
  job.error = DescribeLackOfRoom();
  snapshots.NoteEnded(job);
}

void ControlBackfills(const BackfillRequest& request, Snapshots& snapshots) {
  using enum BackfillRequest::Action;
  for (SnapshotJob& job : snapshots.jobs) {
    if (job.kind != SnapshotJob::Kind::kBackfill ||
        (!request.job.id.empty() && request.job.id != job.id)) {
      continue;
    }
    job.paused = request.action == kPause;
    job.cancelled = request.action == kCancel;
    if (request.job.rows_per_second >= 0) job.rows_per_second = request.job.rows_per_second;
    if (job.cancelled) snapshots.NoteEnded(job);
  }
  std::erase_if(snapshots.jobs, [](const SnapshotJob& job) { return job.cancelled; });
}

}  // namespace

std::string DescribeLackOfRoom() {
  return absl::StrCat("at most ", kMostRequestedJobs,
                      " backfills and signalled snapshots may wait, with ", kMostRequestedTables,
                      " tables and ", kMostRequestedSqlBytes, " bytes of conditions in all");
}

bool HasRoomFor(const Snapshots& snapshots, const SnapshotJob& job) {
  size_t jobs = 0;
  size_t tables = 0;
  size_t sql_bytes = 0;
  const auto count = [&](const SnapshotJob& each) {
    if (each.is_owed()) return;
    ++jobs;
    tables += each.tables.size();
    sql_bytes += each.surrogate_key.size();
    // As it is stored, where a control character takes six bytes.
    for (const RowChoice& choice : each.choices) sql_bytes += Json(choice.sql).text().size();
  };
  count(job);
  for (const SnapshotJob& each : snapshots.jobs) count(each);
  return jobs <= kMostRequestedJobs && tables <= kMostRequestedTables &&
         sql_bytes <= kMostRequestedSqlBytes;
}

void TakeRequests(std::span<const BackfillRequest> requests, Snapshots& snapshots) {
  // Two commands that run at once may pick the same number, so this is noted only at the end.
  const uint64_t taken = snapshots.last_request;
  for (const BackfillRequest& request : requests) {
    if (request.number <= taken) continue;
    snapshots.last_request = std::max(snapshots.last_request, request.number);
    if (request.action == BackfillRequest::Action::kStart) {
      StartBackfill(request.job, snapshots);
    } else {
      ControlBackfills(request, snapshots);
    }
  }
}

}  // namespace walpost

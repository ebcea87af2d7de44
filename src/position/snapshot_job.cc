#include "walpost/position/snapshot_job.h"

#include "absl/algorithm/container.h"

namespace walpost {

std::vector<uint32_t> SnapshotJob::TablesLeft() const {
  std::vector<uint32_t> oids;
  oids.reserve(started.size() + tables.size());
  for (const TableProgress& table : started) oids.push_back(table.oid);
  oids.insert(oids.end(), tables.begin(), tables.end());
  return oids;
}

const SnapshotJob* Snapshots::FindBackfill(const std::string& id) const {
  for (const std::vector<SnapshotJob>* list : {&jobs, &ended}) {
    for (const SnapshotJob& job : *list) {
      if (job.kind == SnapshotJob::Kind::kBackfill && job.id == id) return &job;
    }
  }
  return nullptr;
}

void Snapshots::NoteEnded(const SnapshotJob& job) {
  constexpr size_t kMostEnded = 8;
  if (job.kind != SnapshotJob::Kind::kBackfill) return;
  if (ended.size() >= kMostEnded) ended.erase(ended.begin());
  ended.push_back({.kind = job.kind,
                   .id = job.id,
                   .table_count = job.table_count,
                   .rows = job.rows,
                   .error = job.error,
                   .cancelled = job.cancelled});
}

bool Snapshots::HasOwedJob() const {
  return absl::c_any_of(jobs, [](const SnapshotJob& job) { return job.is_owed(); });
}

bool Snapshots::HasJobOfAllTables() const {
  return absl::c_any_of(jobs, [](const SnapshotJob& job) { return job.of_all_tables; });
}

}  // namespace walpost

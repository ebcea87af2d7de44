#include "walpost/feed/snapshot_plan.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace walpost {

std::vector<uint32_t> ChooseTables(const Settings& settings, const Inventory& inventory,
                                   const TableSet& wanted) {
  const std::vector<Regex>& patterns = settings.capture.tables.include;
  std::multimap<ptrdiff_t, uint32_t> ranked;
  for (const Inventory::Captured& captured : inventory.captured()) {
    const std::string name = captured.reported.QualifiedName();
    const bool is_wanted = wanted.empty() ? settings.snapshot.tables.Allows(name)
                                          : wanted.Contains(captured.table.oid, name);
    if (!is_wanted || captured.leaves.empty()) continue;
    const auto matches = [&](const Regex& pattern) { return pattern.Matches(name); };
    ranked.emplace(absl::c_find_if(patterns, matches) - patterns.begin(), captured.table.oid);
  }
  std::vector<uint32_t> oids;
  oids.reserve(ranked.size());
  for (const auto& [rank, oid] : ranked) oids.push_back(oid);
  return oids;
}

SnapshotJob PlanDueSnapshot(const Settings& settings, const Inventory& inventory,
                            const Position& position, SnapshotJob::Kind kind) {
  TableSet wanted = {position.snapshot_tables, position.snapshot_oids};
  // Polling pays no heed to snapshot.include.collection.list.
  if (position.polled && wanted.empty()) {
    for (const Inventory::Captured& captured : inventory.captured())
      wanted.Add(captured.table.oid, captured.reported.QualifiedName());
  }
  return {.kind = kind,
          .tables = ChooseTables(settings, inventory, wanted),
          .since = position.cursor.lsn,
          .of_all_tables = wanted.empty()};
}

std::vector<uint32_t> WithPartitions(const Inventory& inventory, std::vector<uint32_t> oids) {
  for (size_t i = 0, tables = oids.size(); i < tables; ++i) {
    const Inventory::Captured* captured = inventory.FindCaptured(oids[i]);
    if (captured == nullptr || !captured->table.partitioned) continue;
    for (const CatalogTable& leaf : captured->leaves) oids.push_back(leaf.oid);
  }
  return oids;
}

int64_t EstimateRows(const Inventory& inventory, uint32_t oid) {
  int64_t rows = 0;
  if (const Inventory::Captured* captured = inventory.FindCaptured(oid)) {
    for (const CatalogTable& leaf : captured->leaves) rows += leaf.estimated_rows;
  }
  return rows;
}

ScanRequest RowsOf(const Settings& settings, const SnapshotJob& job,
                   const Inventory::Captured& captured, bool polled) {
  ScanRequest request = {.only_pending = polled && job.is_owed(),
                         .surrogate_key = job.surrogate_key};
  const auto configured = settings.snapshot.selects.find(captured.reported.QualifiedName());
  if (!job.is_incremental() && configured != settings.snapshot.selects.end())
    request.select = configured->second;
  const auto chosen = absl::c_find_if(job.choices, [&](const RowChoice& choice) {
    return choice.oid == 0 || choice.oid == captured.table.oid;
  });
  if (chosen != job.choices.end())
    (job.is_incremental() ? request.condition : request.select) = chosen->sql;
  return request;
}

int64_t DebeziumChunkRows(const Settings& settings) {
  return settings.snapshot.chunk_rows != 0 ? settings.snapshot.chunk_rows : 1024;
}

std::string NameOf(const SnapshotJob& job) {
  if (job.is_owed()) return "snapshot";
  return absl::StrCat(job.kind == SnapshotJob::Kind::kBackfill   ? "backfill "
                      : job.kind == SnapshotJob::Kind::kBlocking ? "blocking snapshot "
                                                                 : "incremental snapshot ",
                      job.id);
}

}  // namespace walpost

#include "walpost/feed/signal_effects.h"

#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/backfill_requests.h"
#include "walpost/feed/snapshot_plan.h"

namespace walpost {
namespace {

using NamedTables = std::vector<const Inventory::Captured*>;

// Debezium takes SQL's double quotes around a name that a pattern would not match.
NamedTables TablesCalled(absl::string_view written, const Inventory& inventory) {
  const std::string name = absl::StrReplaceAll(written, {{"\"", ""}});
  NamedTables found;
  for (const Inventory::Captured& captured : inventory.captured()) {
    if (captured.reported.QualifiedName() == name) found.push_back(&captured);
  }
  return found;
}

absl::StatusOr<NamedTables> TablesMatching(const Regex& pattern, const Inventory& inventory) {
  NamedTables found;
  for (const Inventory::Captured& captured : inventory.captured()) {
    ASSIGN_OR_RETURN(const bool matches, pattern.TryMatch(captured.reported.QualifiedName()));
    if (matches) found.push_back(&captured);
  }
  return found.empty() ? TablesCalled(pattern.pattern(), inventory) : found;
}

absl::StatusOr<std::string> FilterOf(const Signal& signal, const std::string& table) {
  for (const Signal::Condition& condition : signal.conditions) {
    ASSIGN_OR_RETURN(const bool matches, condition.tables.TryMatch(table));
    if (matches || absl::StrReplaceAll(condition.tables.pattern(), {{"\"", ""}}) == table)
      return condition.filter;
  }
  return "";
}

}  // namespace

absl::StatusOr<SignalledJob> PlanSignalledJob(const Signal& signal, const Settings& settings,
                                              const Inventory& inventory, const Snapshots& queued) {
  SignalledJob planned;
  SnapshotJob& job = planned.job;
  job.kind = signal.blocking ? SnapshotJob::Kind::kBlocking : SnapshotJob::Kind::kIncremental;
  job.id = signal.id;
  if (!signal.blocking) job.surrogate_key = signal.surrogate_key;
  for (const SnapshotJob& other : queued.jobs) {
    // A pause holds for all incremental snapshots, and so for those that come during it.
    job.paused |= !signal.blocking && other.kind == job.kind && other.paused;
  }
  std::set<uint32_t> chosen;
  TableSet wanted;
  size_t sql_bytes = 0;
  for (const Regex& pattern : signal.collections) {
    ASSIGN_OR_RETURN(const NamedTables tables, TablesMatching(pattern, inventory));
    if (tables.empty()) {
      planned.requested.push_back(pattern.pattern());
      planned.unknown.push_back(pattern.pattern());
    }
    for (const Inventory::Captured* captured : tables) {
      const TableName& name = captured->reported;
      if (signal.blocking && settings.capture.IsSignalTable(name.schema, name.name)) continue;
      if (!chosen.insert(captured->table.oid).second) continue;
      job.tables.push_back(captured->table.oid);
      planned.requested.push_back(name.QualifiedName());
      if (signal.blocking) wanted.Add(captured->table.oid, name.QualifiedName());
      ASSIGN_OR_RETURN(std::string filter, FilterOf(signal, name.QualifiedName()));
      sql_bytes += filter.size();
      if (!filter.empty()) job.choices.push_back({captured->table.oid, std::move(filter)});
      // Each table has a copy of its filter, so stop before those take much memory.
      if (sql_bytes > kMostRequestedSqlBytes)
        return absl::ResourceExhaustedError(DescribeLackOfRoom());
    }
  }
  if (!HasRoomFor(queued, job)) return absl::ResourceExhaustedError(DescribeLackOfRoom());
  // A blocking snapshot takes its tables in the order of a first one.
  if (!wanted.empty()) job.tables = ChooseTables(settings, inventory, wanted);
  return planned;
}

std::vector<SnapshotJob> JobsOfTakeover(const DebeziumOffset& offset, const Inventory& inventory) {
  std::vector<SnapshotJob> jobs;
  for (const DebeziumOffset::Unfinished& unfinished : offset.unfinished) {
    const NamedTables found = TablesCalled(unfinished.table, inventory);
    if (found.empty()) {
      LogWarning("Debezium's incremental snapshot has yet to read ", unfinished.table,
                 ", which is left out: it is not a captured table");
      continue;
    }
    const uint32_t oid = found.front()->table.oid;
    if (jobs.empty() || jobs.back().id != unfinished.signal_id ||
        jobs.back().surrogate_key != unfinished.surrogate_key ||
        absl::c_linear_search(jobs.back().tables, oid)) {
      jobs.push_back({.kind = SnapshotJob::Kind::kIncremental,
                      .id = unfinished.signal_id,
                      .surrogate_key = unfinished.surrogate_key});
    }
    jobs.back().tables.push_back(oid);
    if (!unfinished.condition.empty()) jobs.back().choices.push_back({oid, unfinished.condition});
  }
  return jobs;
}

std::vector<JobChange> ControlJobs(const Signal& signal, const Inventory& inventory,
                                   Snapshots& snapshots) {
  std::set<uint32_t> named;
  for (const Regex& pattern : signal.collections) {
    const NamedTables tables = TablesMatching(pattern, inventory).value_or(NamedTables());
    for (const Inventory::Captured* captured : tables) named.insert(captured->table.oid);
  }
  const auto stops = [&](uint32_t oid) {
    return signal.collections.empty() || named.contains(oid);
  };
  std::vector<JobChange> changes;
  std::vector<SnapshotJob> kept;
  for (SnapshotJob& job : snapshots.jobs) {
    std::vector<uint32_t> tables = job.TablesLeft();
    if (job.kind != SnapshotJob::Kind::kIncremental) {
      tables.clear();
    } else if (signal.action == Signal::Action::kStop) {
      if (!tables.empty() && !stops(tables.front())) tables.clear();
      std::erase_if(tables, [&](uint32_t oid) { return !stops(oid); });
      // Debezium lists the current table last.
      if (!tables.empty()) absl::c_rotate(tables, tables.begin() + 1);
      std::erase_if(job.tables, stops);
      std::erase_if(job.started, [&](const TableProgress& table) { return stops(table.oid); });
    } else {
      const bool pauses = signal.action == Signal::Action::kPause;
      if (std::exchange(job.paused, pauses) == pauses) tables.clear();
    }
    if (!tables.empty()) changes.push_back({job.id, tables});
    if (tables.empty() || !job.TablesLeft().empty()) kept.push_back(std::move(job));
  }
  snapshots.jobs = std::move(kept);
  return changes;
}

}  // namespace walpost

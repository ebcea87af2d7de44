#include "walpost/outbox/prune.h"

#include <map>
#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/outbox/pending_rows.h"

namespace walpost {
namespace {

// Most records are written at once, so the first look at a topic ends this long after the rows.
constexpr int64_t kUsualDelayUs = int64_t{3600} * 1'000'000;

// Those of the partitions $1 that take a range of the column $2 which ends by $3.
constexpr char kOldPartitionsQuery[] = R"sql(
  SELECT c.oid FROM pg_class c JOIN pg_inherits i ON i.inhrelid = c.oid
  JOIN pg_partitioned_table p ON p.partrelid = i.inhparent AND partstrat = 'r' AND partnatts = 1
  JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
  WHERE c.oid = ANY ($1::oid[]) AND CASE WHEN '"' || replace(attname, '"', '""') || '"' = $2 THEN
    substring(pg_get_expr(c.relpartbound, c.oid) FROM ' TO \(''(.*)''\)$')::timestamptz <= $3 END)sql";

// Enough to tell that a table holds the same row versions: a later one has a greater xmin.
struct RowSum {
  int64_t rows = 0;
  uint64_t xmins = 0;
};

// The old rows that Kafka has confirmed, and the count of the others.
struct Prunable {
  absl::Status Add(const RowRef& row) {
    RowSum& sum = leaves[row.leaf];
    ++sum.rows;
    sum.xmins += row.xmin;
    return rows.Add(row);
  }

  SpillSorter<RowRef> rows;
  std::map<uint32_t, RowSum> leaves;
  FateCounts kept;
  bool kept_passed_over = false;
};

absl::Status FindPublishedRows(Outbox& outbox, const OutboxTable& table, const TimeRange& range,
                               Prunable& prunable) {
  ASSIGN_OR_RETURN(const std::string condition, range.Sql(table));
  return ReadCopyRows(
      outbox.sql, outbox.parts.clock,
      absl::StrCat("COPY (SELECT ", table.RefSql(), ", ", PendingRows::PublishedSql(table),
                   ", r.published_at IS NULL FROM ", table.Sql(), " WHERE ", condition,
                   ") TO STDOUT"),
      [&](absl::string_view ref, std::span<const Cell> flags) {
        if (flags[0].text == "t") return prunable.Add(RowRef::Parse(ref, table.index));
        ++prunable.kept[flags[1].text == "t" ? Fate::kInFlight : Fate::kDeadLettered];
        return absl::OkStatus();
      });
}

// The slot's position alone would not do: it also passes rows that were never sent, such as those
// from before the slot and those of an accepted gap. So each row is looked for on its topic.
absl::Status FindDeliveredRows(Outbox& outbox, const Horizon& horizon, const TimeRange& range,
                               std::optional<int64_t> records_until_us, Prunable& prunable) {
  const auto sort = [&](const RowRef& row, Fate fate) {
    const bool seen = fate == Fate::kDelivered || fate == Fate::kDuplicated;
    const bool gone = fate == Fate::kExpired || fate == Fate::kCompacted;
    std::optional<int64_t> unsent_until_us = horizon.unsent_until_us;
    if (unsent_until_us) *unsent_until_us += outbox.tables[row.table].time_slack_ms() * 1000;
    const bool passed_over = gone && row.time_us <= unsent_until_us;
    const bool passed = (gone && !passed_over) || fate == Fate::kFiltered;
    if (seen || (passed && horizon.doubt.empty())) return prunable.Add(row);
    prunable.kept_passed_over |= passed_over;
    ++prunable.kept[fate];
    return absl::OkStatus();
  };
  return Reconcile(outbox, horizon, range, records_until_us, sort).status();
}

absl::StatusOr<std::unique_ptr<Prunable>> FindPrunable(
    Outbox& outbox, const std::vector<const OutboxTable*>& tables, int64_t before_us,
    PruneReport& report) {
  const TimeRange range = {.until_us = before_us};
  for (const OutboxTable* table : tables) RETURN_IF_ERROR(range.Sql(*table).status());
  auto prunable = std::make_unique<Prunable>();
  if (outbox.parts.settings.outbox.polling) {
    for (const OutboxTable* table : tables)
      RETURN_IF_ERROR(FindPublishedRows(outbox, *table, range, *prunable));
    return prunable;
  }
  ASSIGN_OR_RETURN(const Horizon horizon, Horizon::Begin(outbox));
  const int64_t usual_us = before_us + kUsualDelayUs;
  RETURN_IF_ERROR(FindDeliveredRows(outbox, horizon, range, usual_us, *prunable));
  if (prunable->kept.total() > 0) {
    prunable = std::make_unique<Prunable>();
    RETURN_IF_ERROR(FindDeliveredRows(outbox, horizon, range, std::nullopt, *prunable));
  }
  if (!horizon.doubt.empty()) {
    report.notes.push_back(horizon.doubt + ", so only rows that are on their topic count as sent");
  } else if (prunable->kept_passed_over) {
    report.notes.push_back(absl::StrCat(
        "snapshot.mode=no_data or an accepted gap passed over rows written until ",
        FormatUtc(horizon.unsent_until_us.value_or(0)),
        ", so those count as sent only if they are on their topic. Send them with `walpost "
        "replay`, or delete them with SQL"));
  }
  RETURN_IF_ERROR(outbox.sql.Query("COMMIT").status());
  return prunable;
}

absl::StatusOr<bool> HoldsOnly(Connection& sql, const CatalogTable& partition, const RowSum& sum) {
  ASSIGN_OR_RETURN(const Rows now,
                   sql.Execute(absl::StrCat("SELECT count(*) = ", sum.rows,
                                            " AND coalesce(sum(xmin::text::int8), 0) = ", sum.xmins,
                                            " AS same FROM ", partition.SqlName())));
  return now.Boolean(0, "same");
}

// The first lock keeps new rows out of the partition. Dropping it locks the parent too, and the
// application's inserts queue behind that, so it waits only for a moment.
absl::StatusOr<bool> DropPartition(Connection& sql, const CatalogTable& partition,
                                   const RowSum& sum) {
  const auto attempt = [&]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(sql.Execute(absl::StrCat("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL ",
                                             "lock_timeout = '500ms'; LOCK TABLE ",
                                             partition.SqlName(), " IN SHARE MODE"))
                        .status());
    ASSIGN_OR_RETURN(const bool same, HoldsOnly(sql, partition, sum));
    if (same) RETURN_IF_ERROR(sql.Execute("DROP TABLE " + partition.SqlName()).status());
    return same;
  };
  const absl::StatusOr<bool> dropped = attempt();
  RETURN_IF_ERROR(sql.Query(dropped.ok() ? "COMMIT" : "ROLLBACK").status());
  return dropped;
}

absl::Status DropOldPartitions(Outbox& outbox, const OutboxTable& table, Prunable& prunable,
                               const PruneRequest& request, PruneReport& report) {
  std::map<std::string, const CatalogTable*> leaves;
  std::vector<std::string> oids;
  for (const CatalogTable& leaf : table.leaves) {
    oids.push_back(absl::StrCat(leaf.oid));
    leaves[oids.back()] = &leaf;
  }
  ASSIGN_OR_RETURN(const Rows old,
                   outbox.sql.Query(absl::StrCat(kOldPartitionsQuery, " ORDER BY relname"),
                                    {ArrayLiteral(oids), table.order.time_column,
                                     FormatUtc(request.before_us)}));
  for (int i = 0; i < old.size(); ++i) {
    const CatalogTable& partition = *leaves.at(old.Text(i, "oid"));
    const RowSum sum = prunable.leaves[partition.oid];
    absl::StatusOr<bool> goes = absl::PermissionDeniedError("this role does not own it");
    if (partition.owned) {
      goes = request.act ? DropPartition(outbox.sql, partition, sum)
                         : HoldsOnly(outbox.sql, partition, sum);
    }
    if (absl::IsCancelled(goes.status())) return goes.status();
    if (!goes.ok()) {
      report.notes.push_back(
          absl::StrCat("cannot drop ", partition.QualifiedName(),
                       ", so its rows go one by one: ", goes.status().message()));
    } else if (*goes) {
      report.dropped_partitions.push_back(partition.QualifiedName());
      report.removed_rows += sum.rows;
      prunable.leaves.erase(partition.oid);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PruneReport> Prune(Outbox& outbox, const PruneRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<const OutboxTable*> tables, outbox.EventTables());
  PruneReport report;
  ASSIGN_OR_RETURN(const std::unique_ptr<Prunable> prunable,
                   FindPrunable(outbox, tables, request.before_us, report));
  report.kept = prunable->kept;
  for (const OutboxTable* table : tables)
    RETURN_IF_ERROR(DropOldPartitions(outbox, *table, *prunable, request, report));
  const auto total = static_cast<int64_t>(prunable->rows.size());
  if (!request.act) {
    report.removed_rows = total;
    return report;
  }
  const auto remove = [&](const OutboxTable& table, std::span<const RowRef> batch) {
    std::vector<RowRef> rows(batch.begin(), batch.end());
    std::erase_if(rows, [&](const RowRef& row) { return !prunable->leaves.contains(row.leaf); });
    if (rows.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Rows deleted,
                     outbox.sql.Execute(absl::StrCat(
                         kByAddressOnly, "WITH gone AS (DELETE FROM ", table.Sql(), " USING ",
                         table.Match(rows), " RETURNING 1) SELECT count(*) AS gone FROM gone")));
    report.removed_rows += deleted.Integer(0, "gone");
    if (request.progress) request.progress(report.removed_rows, total);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(prunable->rows.Finish());
  const absl::Status status = outbox.InBatches(prunable->rows, request.batch_rows, remove);
  if (status.ok()) return report;
  return Annotate(status, absl::StrCat("removed ", report.removed_rows, " of ", total, " rows"));
}

}  // namespace walpost

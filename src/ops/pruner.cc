#include "walpost/ops/pruner.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/ops/row_batches.h"

namespace walpost {
namespace {

// Most records are written at once, so the first look at a topic ends this long after the rows.
constexpr int64_t kUsualDelayUs = int64_t{3600} * 1'000'000;

}  // namespace

absl::Status Pruner::Choose(const RowRef& row) {
  RowSum& sum = leaves_[row.leaf];
  ++sum.rows;
  sum.xmins += row.xmin;
  return chosen_->Add(row);
}

const PlannedTable& Pruner::TableOf(const RowRef& row) const {
  return **std::ranges::lower_bound(tables_, row.table, {}, &OutboxTable::index);
}

absl::Status Pruner::FindPublished() {
  const auto judge = [&](const RowRef& row, PollMark mark) {
    if (mark == PollMark::kPublished) return Choose(row);
    ++report_.kept[mark == PollMark::kPending ? RowState::kInFlight : RowState::kDeadLettered];
    return absl::OkStatus();
  };
  for (const PlannedTable* table : tables_)
    RETURN_IF_ERROR(database_.ScanMarks(*table, {.until_us = request_.before_us}, judge));
  return absl::OkStatus();
}

// The slot's position alone would not do: it also passes rows that were never sent, such as those
// from before the slot and those of an accepted gap. A row that is not on its topic may go only if
// Kafka can have removed it, and nothing casts doubt on its having been sent.
absl::Status Pruner::FindDelivered(OutboxReader& reader, TopicScanner& scanner,
                                   const RelayProgress& progress,
                                   const std::string& dead_letter_topic) {
  bool kept_passed_over = false;
  const auto judge = [&](const RowRef& row, RowVerdict verdict) {
    const RowState state = verdict.state;
    const bool seen = state == RowState::kDelivered || state == RowState::kDuplicated;
    const bool gone = state == RowState::kExpired || state == RowState::kCompacted;
    const bool passed_over =
        gone && progress.unsent_until_us &&
        row.time_us <= *progress.unsent_until_us + TableOf(row).time_slack_ms() * 1000;
    const bool passed = (gone && !passed_over) || state == RowState::kFiltered;
    if (seen || (passed && progress.doubt.empty())) return Choose(row);
    kept_passed_over |= passed_over;
    ++report_.kept[state];
    return absl::OkStatus();
  };
  ReconcileRequest request = {.tables = tables_,
                              .range = {.until_us = request_.before_us},
                              .sent = progress.sent,
                              .dead_letter_topic = dead_letter_topic,
                              .records_until_us = request_.before_us + kUsualDelayUs};
  RETURN_IF_ERROR(Reconcile(clock_, reader, scanner, request, judge).status());
  if (report_.kept.total() > 0) {
    // Their records may have been written late, so judge all rows again by the whole topic.
    chosen_ = std::make_unique<SpillSorter<RowRef>>();
    leaves_.clear();
    report_.kept = {};
    kept_passed_over = false;
    request.records_until_us.reset();
    RETURN_IF_ERROR(Reconcile(clock_, reader, scanner, request, judge).status());
  }
  if (!progress.doubt.empty()) {
    report_.notes.push_back(progress.doubt +
                            ", so only rows that are on their topic count as sent");
  } else if (kept_passed_over) {
    report_.notes.push_back(absl::StrCat(
        "snapshot.mode=no_data or an accepted gap passed over rows written until ",
        FormatUtc(progress.unsent_until_us.value_or(0)),
        ", so those count as sent only if they are on their topic. Send them with the replay "
        "command, or delete them with SQL"));
  }
  return absl::OkStatus();
}

absl::StatusOr<PruneReport> Pruner::Remove() {
  for (const PlannedTable* table : tables_) RETURN_IF_ERROR(DropOldPartitions(*table));
  const auto total = static_cast<int64_t>(chosen_->size());
  if (!request_.act) {
    report_.removed_rows = total;
    return report_;
  }
  const absl::Status deleted = DeleteRows(total);
  RETURN_IF_ERROR(
      Annotate(deleted, absl::StrCat("removed ", report_.removed_rows, " of ", total, " rows")));
  if (report_.removed_rows < total) {
    report_.notes.push_back(absl::StrCat(total - report_.removed_rows,
                                         " rows changed, moved or went while this ran, and were "
                                         "left alone; the next run judges them again"));
  }
  return report_;
}

absl::Status Pruner::DropOldPartitions(const PlannedTable& table) {
  ASSIGN_OR_RETURN(const std::vector<OldPartition> partitions,
                   database_.FindOldPartitions(table, request_.before_us));
  for (const OldPartition& partition : partitions) {
    const std::string name = absl::StrCat(partition.schema, ".", partition.name);
    const RowSum sum = leaves_[partition.oid];
    absl::StatusOr<bool> goes = absl::PermissionDeniedError("this role does not own it");
    if (partition.owned) {
      goes = request_.act ? database_.DropIfHoldsOnly(table, partition, sum)
                          : database_.HoldsOnly(table, partition, sum);
    }
    if (Classify(goes.status()) == Fault::kStop) return goes.status();
    if (!goes.ok()) {
      report_.notes.push_back(absl::StrCat(
          "cannot drop ", name, ", so its rows go one by one: ", goes.status().message()));
    } else if (*goes) {
      report_.dropped_partitions.push_back(name);
      report_.removed_rows += sum.rows;
      leaves_.erase(partition.oid);
    }
  }
  return absl::OkStatus();
}

absl::Status Pruner::DeleteRows(int64_t total) {
  RETURN_IF_ERROR(chosen_->Finish());
  while (chosen_->front() != nullptr) {
    if (clock_.stop_requested()) return StopRequested();
    ASSIGN_OR_RETURN(std::vector<RowRef> rows, TakeRowBatch(*chosen_, request_.batch_rows));
    std::erase_if(rows, [&](const RowRef& row) { return !leaves_.contains(row.leaf); });
    if (rows.empty()) continue;
    ASSIGN_OR_RETURN(const int64_t deleted, database_.Delete(TableOf(rows.front()), rows));
    report_.removed_rows += deleted;
    if (request_.progress) request_.progress(report_.removed_rows, total);
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/ops/verify.h"

#include <array>
#include <set>

#include "walpost/base/status.h"
#include "walpost/ops/row_batches.h"

namespace walpost {
namespace {

// The first of RowState's values.
constexpr RowState kListedStates[] = {RowState::kMissing, RowState::kAltered, RowState::kDuplicated,
                                      RowState::kDeadLettered};

absl::Status ListEvents(Outbox& outbox, RowState state, const std::set<RowRef>& rows,
                        std::vector<Verification::Event>& events) {
  constexpr size_t kBatchRows = 1000;
  SpillSorter<RowRef> sorted;
  for (const RowRef& row : rows) RETURN_IF_ERROR(sorted.Add(row));
  RETURN_IF_ERROR(sorted.Finish());
  while (sorted.front() != nullptr) {
    ASSIGN_OR_RETURN(const std::vector<RowRef> batch, TakeRowBatch(sorted, kBatchRows));
    const PlannedTable& table = outbox.tables()[batch.front().table];
    const auto list = [&](const RowRef& row, std::span<const Cell> cells) {
      const Change change = {.after = cells};
      const Output records =
          table.plan->Process(change, ProvenanceOf(row, outbox.clock().WallTimeUs()));
      events.push_back(
          {state, table.plan->EventId(change), table.name(),
           records.ok() && !records->empty() ? std::string(records->front().topic) : "",
           row.has_time() ? std::optional(row.time_us) : std::nullopt});
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(outbox.database().Fetch(table, batch, list));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Verification> Verify(Outbox& outbox, const VerifyRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<const PlannedTable*> tables, outbox.EventTables());
  ASSIGN_OR_RETURN(const RelayProgress progress, outbox.BeginSnapshot());
  std::array<std::set<RowRef>, std::size(kListedStates)> oldest;
  SpillSorter<RowRef> missing;
  const auto note = [&](const RowRef& row, RowVerdict verdict) {
    if (const auto index = static_cast<size_t>(verdict.state); index < oldest.size()) {
      oldest[index].insert(row);
      if (std::ssize(oldest[index]) > request.most_listed)
        oldest[index].erase(std::prev(oldest[index].end()));
    }
    return verdict.may_resend && request.repair ? missing.Add(row) : absl::OkStatus();
  };
  Verification verification;
  ASSIGN_OR_RETURN(
      verification.result,
      Reconcile(outbox.clock(), outbox.database(), outbox.scanner(),
                {tables, request.range, progress.sent, outbox.settings().dead_letters.topic},
                note));
  if (!progress.doubt.empty()) verification.result.notes.push_back(progress.doubt);
  for (const RowState state : kListedStates) {
    RETURN_IF_ERROR(
        ListEvents(outbox, state, oldest[static_cast<size_t>(state)], verification.events));
  }
  RETURN_IF_ERROR(outbox.database().EndSnapshot());
  if (missing.size() == 0) return verification;

  // They get no replay header. That header tells consumers that they may hold back an event's side
  // effects, and no consumer has had these events yet.
  RETURN_IF_ERROR(missing.Finish());
  ASSIGN_OR_RETURN(verification.repaired,
                   outbox.ResendRows(missing, {.total = static_cast<int64_t>(missing.size()),
                                               .progress = request.progress}));
  return verification;
}

}  // namespace walpost

#include "walpost/outbox/verify.h"

#include <algorithm>
#include <set>

#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr Fate kListedFates[] = {Fate::kMissing, Fate::kAltered, Fate::kDuplicated,
                                 Fate::kDeadLettered};

absl::Status ListEvents(Outbox& outbox, Fate fate, const std::set<RowRef>& rows,
                        std::vector<Verification::Event>& events) {
  constexpr size_t kBatchRows = 1000;
  SpillSorter<RowRef> sorted;
  for (const RowRef& row : rows) RETURN_IF_ERROR(sorted.Add(row));
  RETURN_IF_ERROR(sorted.Finish());
  const auto list = [&](const OutboxTable& table, const RowRef& row, const Change& change) {
    const Output records =
        table.plan->Process(change, ProvenanceOf(row, outbox.parts.clock.WallTimeUs()));
    events.push_back({fate, table.plan->EventId(change), table.name(),
                      records.ok() && !records->empty() ? std::string(records->front().topic) : "",
                      row.has_time() ? std::optional(row.time_us) : std::nullopt});
    return absl::OkStatus();
  };
  return outbox.InBatches(sorted, kBatchRows,
                          [&](const OutboxTable& table, std::span<const RowRef> batch) {
                            return outbox.Fetch(table, batch, list);
                          });
}

}  // namespace

absl::StatusOr<Verification> Verify(Outbox& outbox, const VerifyRequest& request) {
  RETURN_IF_ERROR(outbox.EventTables().status());
  ASSIGN_OR_RETURN(const Horizon horizon, Horizon::Begin(outbox));
  std::array<std::set<RowRef>, std::size(kListedFates)> oldest;
  SpillSorter<RowRef> missing;
  const auto note = [&](const RowRef& row, Fate fate) {
    if (const auto index = static_cast<size_t>(fate); index < oldest.size()) {
      oldest[index].insert(row);
      if (std::ssize(oldest[index]) > request.most_listed)
        oldest[index].erase(std::prev(oldest[index].end()));
    }
    return fate == Fate::kMissing && request.repair ? missing.Add(row) : absl::OkStatus();
  };
  Verification verification;
  ASSIGN_OR_RETURN(verification.result,
                   Reconcile(outbox, horizon, request.range, std::nullopt, note));
  if (!horizon.doubt.empty()) verification.result.notes.push_back(horizon.doubt);
  for (const Fate fate : kListedFates) {
    RETURN_IF_ERROR(
        ListEvents(outbox, fate, oldest[static_cast<size_t>(fate)], verification.events));
  }
  RETURN_IF_ERROR(outbox.sql.Query("COMMIT").status());
  if (missing.size() == 0) return verification;

  // No replay header: no consumer has had these events, so none may hold back their effects.
  RETURN_IF_ERROR(missing.Finish());
  ASSIGN_OR_RETURN(const std::unique_ptr<Resender> resender,
                   Resender::Open(outbox.parts, {.progress = request.progress},
                                  static_cast<int64_t>(missing.size())));
  RETURN_IF_ERROR(resender->SendRows(outbox, missing));
  ASSIGN_OR_RETURN(verification.repaired, resender->Finish());
  return verification;
}

}  // namespace walpost

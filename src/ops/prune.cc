#include "walpost/ops/prune.h"

#include "walpost/base/status.h"

namespace walpost {

absl::StatusOr<PruneReport> Prune(Outbox& outbox, const PruneRequest& request) {
  ASSIGN_OR_RETURN(std::vector<const PlannedTable*> tables, outbox.EventTables());
  Pruner pruner(outbox.clock(), outbox.database(), std::move(tables), request);
  ASSIGN_OR_RETURN(const RelayProgress progress, outbox.BeginSnapshot());
  RETURN_IF_ERROR(outbox.settings().outbox.polling
                      ? pruner.FindPublished()
                      : pruner.FindDelivered(outbox.database(), outbox.scanner(), progress,
                                             outbox.settings().dead_letters.topic));
  RETURN_IF_ERROR(outbox.database().EndSnapshot());
  return pruner.Remove();
}

}  // namespace walpost

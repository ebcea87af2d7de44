#include "walpost/ops/recovery.h"

#include "absl/algorithm/container.h"
#include "walpost/base/status.h"
#include "walpost/ops/outbox.h"

namespace walpost {
namespace {

// A row's time is when its transaction began, or the local time of a column without a zone. Either
// may be hours before its commit.
constexpr int64_t kRowTimeMarginUs = int64_t{24} * 3'600'000'000;

absl::StatusOr<StartupState> ConnectAndReadState(Connector& connector) {
  if (connector.settings.outbox.polling) {
    return absl::InvalidArgumentError(
        "polling has no position, and so no gap; `walpost verify --repair` resends what is "
        "missing");
  }
  RETURN_IF_ERROR(connector.source->Connect());
  return connector.ReadState();
}

// Narrows the comparison to the gap's tables and times, where they are known.
std::optional<GapRepair> PlanGapRepair(Connector& connector, const StartupState& state,
                                       const std::optional<Gap>& gap) {
  if (!gap) return std::nullopt;
  absl::StatusOr<Outbox> outbox = Outbox::Open(connector);
  if (!outbox.ok()) return GapRepair{.has_outboxes = true, .has_plain_tables = true};
  std::vector<const PlannedTable*> tables = outbox->PlainTables();
  for (const PlannedTable& table : outbox->tables()) {
    if (table.plan->is_outbox) tables.push_back(&table);
  }
  GapRepair repair;
  const auto is_captured = [&](const std::string& name) {
    return absl::c_any_of(tables, [&](const PlannedTable* table) { return table->name() == name; });
  };
  if (!gap->tables.empty() && absl::c_all_of(gap->tables.names, is_captured)) {
    std::erase_if(tables, [&](const PlannedTable* table) {
      return !gap->tables.Contains(table->table.oid, table->name());
    });
    for (const PlannedTable* table : tables) repair.tables.push_back(table->name());
  }
  if (tables.empty()) return std::nullopt;
  bool all_have_times = true;
  for (const PlannedTable* table : tables) {
    (table->plan->is_outbox ? repair.has_outboxes : repair.has_plain_tables) = true;
    all_have_times &= table->plan->is_outbox && table->has_time;
  }
  const Witness& last = state.position.cursor.last;
  if (all_have_times && last.xid != 0) repair.since_us = last.commit_time_us - kRowTimeMarginUs;
  return repair;
}

}  // namespace

absl::StatusOr<RecoveryChoices> ListRecoveryChoices(Connector& connector) {
  ASSIGN_OR_RETURN(const StartupState state, ConnectAndReadState(connector));
  const std::optional<Gap> gap = OpenGap(state);
  return RecoveryChoices{gap, OfferRemedies(state), PlanGapRepair(connector, state, gap)};
}

absl::StatusOr<Recovery> ApplyRemedy(Connector& connector, Remedy remedy) {
  ASSIGN_OR_RETURN(const StartupState state, ConnectAndReadState(connector));
  Recovery recovery;
  ASSIGN_OR_RETURN(recovery.position, connector.Recover(state, remedy));
  if (remedy != Remedy::kResumeAtFork)
    recovery.repair = PlanGapRepair(connector, state, OpenGap(state));
  // A snapshot sends all rows that there are. Only the deletes of plain tables are left to repair.
  if (remedy == Remedy::kSnapshot && recovery.repair && !recovery.repair->has_plain_tables)
    recovery.repair.reset();
  return recovery;
}

}  // namespace walpost

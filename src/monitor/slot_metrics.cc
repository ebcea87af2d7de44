#include "walpost/monitor/slot_metrics.h"

namespace walpost {
namespace {

void AddSlotGauges(const SlotFigures& slot, const Exposition::Labels& labels, Exposition& out) {
  Exposition::Labels info = {{"type", slot.is_logical() ? "logical" : "physical"},
                             {"database", slot.database},
                             {"plugin", slot.plugin}};
  info.insert(labels.begin(), labels.end());
  out.Gauge("walpost_slot_info", "Always 1. The slot's type, database and plugin.", info, 1);
  for (const SlotState state : {SlotState::kActive, SlotState::kInactive, SlotState::kInvalid}) {
    out.Gauge("walpost_slot_state", "1 for the state that the slot is in.",
              Exposition::With(labels, "state", NameOf(state)), slot.state == state);
  }
  out.Gauge("walpost_slot_lag_bytes", "WAL that the slot's client has not confirmed.", labels,
            slot.lag_bytes);
  out.Gauge("walpost_slot_retained_bytes", "WAL that the server keeps for the slot.", labels,
            slot.retained_bytes);
  if (slot.headroom_bytes) {
    out.Gauge("walpost_slot_headroom_bytes",
              "WAL that may still be written before the slot is invalidated. Absent with no limit.",
              labels, *slot.headroom_bytes);
  }
  out.Gauge("walpost_slot_xid_age",
            "Transactions since the oldest that the slot keeps from vacuum.", labels, slot.xid_age);
  if (slot.inactive_for) {
    out.Gauge("walpost_slot_inactive_seconds",
              "How long the slot has had no client. From PostgreSQL 17 on.", labels,
              absl::ToDoubleSeconds(*slot.inactive_for));
  }
  if (!slot.is_logical()) return;
  out.Gauge("walpost_slot_failover", "1 for a failover slot.", labels, slot.failover);
  out.Gauge("walpost_slot_failover_ready",
            "1 if this server is set up so that the slot survives a failover.", labels,
            slot.failover_ready);
}

}  // namespace

void AddSlotMetrics(const absl::StatusOr<ServerSlots>& server, const Exposition::Labels& labels,
                    Exposition& out) {
  out.Gauge("walpost_slot_server_up", "1 if the last reading of the server's slots succeeded.",
            labels, server.ok());
  if (!server.ok()) return;
  out.Gauge("walpost_slot_server_standby", "1 if the server is a standby.", labels,
            server->standby);
  out.Gauge("walpost_slot_server_wal_position_bytes", "The end of the server's WAL.", labels,
            server->wal_end.value);
  for (const SlotFigures& slot : server->slots)
    AddSlotGauges(slot, Exposition::With(labels, "slot", slot.name), out);
}

}  // namespace walpost

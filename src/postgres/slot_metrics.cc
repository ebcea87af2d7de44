#include "walpost/postgres/slot_metrics.h"

#include <map>
#include <utility>

namespace walpost {
namespace {

using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

class Gauges {
 public:
  template <typename Number>
  void Add(const char* name, const char* help, MetricLabels labels, Number value) {
    prometheus::MetricFamily& family = families_[name];
    family.name = name;
    family.help = help;
    family.type = prometheus::MetricType::Gauge;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    metric.gauge.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> Take() {
    std::vector<prometheus::MetricFamily> families;
    families.reserve(families_.size());
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return families;
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

MetricLabels WithLabels(MetricLabels labels, const MetricLabels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

void AddSlotGauges(const SlotFigures& slot, const MetricLabels& labels, Gauges& gauges) {
  gauges.Add("walpost_slot_info", "Always 1. The slot's type, database and plugin.",
             WithLabels(labels, {{"type", slot.is_logical() ? "logical" : "physical"},
                                 {"database", slot.database},
                                 {"plugin", slot.plugin}}),
             1);
  for (const SlotState state : {SlotState::kActive, SlotState::kInactive, SlotState::kInvalid}) {
    gauges.Add("walpost_slot_state", "1 for the state that the slot is in.",
               WithLabels(labels, {{"state", NameOf(state)}}), slot.state == state);
  }
  gauges.Add("walpost_slot_lag_bytes", "WAL that the slot's client has not confirmed.", labels,
             slot.lag_bytes);
  gauges.Add("walpost_slot_retained_bytes", "WAL that the server keeps for the slot.", labels,
             slot.retained_bytes);
  if (slot.headroom_bytes) {
    gauges.Add(
        "walpost_slot_headroom_bytes",
        "WAL that may still be written before the slot is invalidated. Absent with no limit.",
        labels, *slot.headroom_bytes);
  }
  gauges.Add("walpost_slot_xid_age",
             "Transactions since the oldest that the slot keeps from vacuum.", labels,
             slot.xid_age);
  if (slot.inactive_for) {
    gauges.Add("walpost_slot_inactive_seconds",
               "How long the slot has had no client. From PostgreSQL 17 on.", labels,
               absl::ToDoubleSeconds(*slot.inactive_for));
  }
  if (!slot.is_logical()) return;
  gauges.Add("walpost_slot_failover", "1 for a failover slot.", labels, slot.failover);
  gauges.Add("walpost_slot_failover_ready",
             "1 if this server is set up so that the slot survives a failover.", labels,
             slot.failover_ready);
}

}  // namespace

std::vector<prometheus::MetricFamily> SlotFamilies(const std::vector<SlotReading>& readings) {
  Gauges gauges;
  for (const auto& [connector, server] : readings) {
    MetricLabels labels;
    if (!connector.empty()) labels.push_back({"connector", connector});
    gauges.Add("walpost_slot_server_up", "1 if the last reading of the server's slots succeeded.",
               labels, server.ok());
    if (!server.ok()) continue;
    gauges.Add("walpost_slot_server_standby", "1 if the server is a standby.", labels,
               server->standby);
    gauges.Add("walpost_slot_server_wal_position_bytes", "The end of the server's WAL.", labels,
               server->wal_end.value);
    for (const SlotFigures& slot : server->slots)
      AddSlotGauges(slot, WithLabels(labels, {{"slot", slot.name}}), gauges);
  }
  return gauges.Take();
}

}  // namespace walpost

#include "walpost/postgres/slot_metrics.h"
#include "walpost/worker/monitoring.h"

namespace walpost {
namespace {

using Labels = Exposition::Labels;

Labels With(Labels labels, const char* name, const std::string& value) {
  labels[name] = value;
  return labels;
}

template <const auto& kBounds>
void AddDistribution(const char* name, const char* help, const Labels& labels,
                     const Distribution<kBounds>& distribution, double per_unit, Exposition& out) {
  std::vector<double> bounds(kBounds.begin(), kBounds.end());
  for (double& bound : bounds) bound /= per_unit;
  std::vector<int64_t> counts;
  counts.reserve(distribution.counts.size());
  for (const Counter& count : distribution.counts) counts.push_back(count.get());
  out.Histogram(name, help, labels, bounds, counts, distribution.sum.get() / per_unit);
}

void AddTraffic(const Runner& runner, const Labels& labels, int64_t now_us, Exposition& out) {
  const EventMetrics& event_metrics = runner.connector_status().event_metrics;
  for (const EventMetrics::Published& series : event_metrics.published()) {
    const Labels own = With(With(labels, "topic", series.topic), "type", series.type);
    out.Counter("walpost_events_published_total", "Records that Kafka has confirmed.", own,
                series.events);
    out.Counter("walpost_published_bytes_total", "Their keys and values, uncompressed.", own,
                series.bytes);
  }
  const EventMetrics::Pending pending = runner.pending();
  out.Gauge("walpost_events_pending", "Events that are read and not yet confirmed.", labels,
            pending.events);
  out.Gauge("walpost_oldest_unconfirmed_age_seconds",
            "Time since the commit of the oldest of them.", labels,
            AgeSeconds(pending.oldest_commit_us, now_us));
  AddDistribution("walpost_delivery_latency_seconds",
                  "From an event's commit to Kafka's confirmation.", labels,
                  event_metrics.latency_us(), 1e6, out);
  AddDistribution("walpost_event_size_bytes", "A published record's key and value.", labels,
                  event_metrics.size_bytes(), 1, out);
}

void AddActivity(const ConnectorStatus::View& view, const Labels& labels, int64_t now_us,
                 Exposition& out) {
  constexpr const char* kCauseNames[kCauses] = {"bad_event", "topic", "kafka_stall", "connection"};
  for (size_t i = 0; i < kCauses; ++i) {
    out.Counter("walpost_failures_total",
                "Held or dead-lettered events, stalls and failed connections.",
                With(labels, "cause", kCauseNames[i]), view.failures[i]);
  }
  out.Counter("walpost_retries_total", "Repeated attempts at an event or a call to Kafka.", labels,
              view.retries);
  out.Counter("walpost_reconnects_total", "New connections after a failure.", labels,
              view.reconnects);
  out.Counter("walpost_dead_letters_total", "Events sent as dead letters.", labels,
              view.dead_letters);
  const ConnectorStatus::SnapshotProgress& snapshot = view.snapshot;
  out.Gauge("walpost_snapshot_running", "1 during a snapshot.", labels,
            snapshot.outcome == ConnectorStatus::SnapshotProgress::Outcome::kRunning);
  out.Gauge("walpost_snapshot_rows_sent", "Rows that the latest snapshot has sent.", labels,
            snapshot.rows);
  out.Gauge("walpost_snapshot_rows_estimated", "PostgreSQL's estimate of all its rows.", labels,
            snapshot.estimated_rows);
  out.Gauge("walpost_snapshot_tables", "Tables in the latest snapshot.", labels, snapshot.tables);
  out.Gauge("walpost_snapshot_tables_done", "Those that are finished.", labels,
            snapshot.tables_done);
  if (!view.backlog) return;
  out.Gauge("walpost_outbox_pending_rows", "Rows of a polled table that are not yet published.",
            labels, view.backlog->rows);
  out.Gauge("walpost_outbox_oldest_pending_age_seconds", "The age of the oldest of them.", labels,
            AgeSeconds(view.backlog->oldest_us, now_us));
}

}  // namespace

HttpReply Metrics(const Supervisor& supervisor, bool with_debezium_names) {
  const int64_t now_us = supervisor.clock().WallTimeUs();
  Exposition out;
  std::vector<SlotReading> slots;
  for (const std::shared_ptr<Runner>& runner : supervisor.All()) {
    const Labels labels = {{"connector", runner->name()}};
    const Health health = runner->health();
    for (int i = 0; i < kStates; ++i) {
      const auto state = static_cast<State>(i);
      out.Gauge("walpost_connector_state", "1 for the state that the connector is in.",
                With(labels, "state", NameOf(state)), health.state == state);
    }
    out.Gauge("walpost_connector_ready", "1 if the connector passes /readyz.", labels,
              health.ready);
    AddTraffic(*runner, labels, now_us, out);
    AddActivity(runner->connector_status().view(), labels, now_us, out);
    if (with_debezium_names) AddDebeziumMetrics(*runner, health, now_us, out);
    if (auto server = runner->ReadSlot())
      slots.push_back({ValidUtf8(runner->name()), *std::move(server)});
  }
  out.Add(SlotFamilies(slots));
  out.AddProcess();
  return out.ToReply();
}

}  // namespace walpost

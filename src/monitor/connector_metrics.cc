#include "walpost/monitor/connector_metrics.h"

#include "walpost/monitor/slot_metrics.h"

namespace walpost {
namespace {

using Labels = Exposition::Labels;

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

void AddEventMetrics(const ConnectorReading& connector, const Labels& labels, Exposition& out) {
  const EventMetrics& event_metrics = connector.events;
  for (const EventMetrics::Published& series : event_metrics.published()) {
    const Labels own =
        Exposition::With(Exposition::With(labels, "topic", series.topic), "type", series.type);
    out.Counter("walpost_events_published_total", "Records that Kafka has confirmed.", own,
                series.events);
    out.Counter("walpost_published_bytes_total", "Their keys and values, uncompressed.", own,
                series.bytes);
  }
  const EventMetrics::Pending pending = connector.pending;
  out.Gauge("walpost_events_pending", "Events that are read and not yet confirmed.", labels,
            pending.events);
  // One that was told not to read cannot know what waits for it.
  const ConnectorState state = connector.health.state;
  if (state != ConnectorState::kPaused && state != ConnectorState::kStopped) {
    out.Gauge("walpost_oldest_unconfirmed_age_seconds",
              "Time since the commit of the oldest of them.", labels,
              connector.AgeSeconds(pending.oldest_commit_us));
  }
  AddDistribution("walpost_delivery_latency_seconds",
                  "From an event's commit to Kafka's confirmation.", labels,
                  event_metrics.latency_us(), 1e6, out);
  AddDistribution("walpost_event_size_bytes", "A published record's key and value.", labels,
                  event_metrics.size_bytes(), 1, out);
}

void AddStatusMetrics(const ConnectorReading& connector, const Labels& labels, Exposition& out) {
  const ConnectorStatus::View& view = connector.view;
  constexpr const char* kCauseNames[kCauses] = {"bad_event", "topic", "kafka_stall", "connection"};
  for (size_t i = 0; i < kCauses; ++i) {
    out.Counter("walpost_failures_total",
                "Held or dead-lettered events, stalls and failed connections.",
                Exposition::With(labels, "cause", kCauseNames[i]), view.failures[i]);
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
  if (view.backlog->rows > 0 && view.backlog->oldest_us == 0) return;
  out.Gauge("walpost_outbox_oldest_pending_age_seconds", "The age of the oldest of them.", labels,
            connector.AgeSeconds(view.backlog->oldest_us));
}

}  // namespace

void AddConnectorMetrics(const ConnectorReading& connector, Exposition& out) {
  const Labels labels = {{"connector", connector.name}};
  for (int i = 0; i < kProcessStates; ++i) {
    const auto state = static_cast<ConnectorState>(i);
    out.Gauge("walpost_connector_state", "1 for the state that the connector is in.",
              Exposition::With(labels, "state", NameOf(state)), connector.health.state == state);
  }
  out.Gauge("walpost_connector_ready", "1 if the connector passes /readyz.", labels,
            connector.health.ready);
  out.Gauge("walpost_connector_start_time_seconds", "When its counters began at zero.", labels,
            static_cast<double>(connector.counting_since_us) / 1e6);
  AddEventMetrics(connector, labels, out);
  AddStatusMetrics(connector, labels, out);
  if (connector.slot) AddSlotMetrics(*connector.slot, labels, out);
}

}  // namespace walpost

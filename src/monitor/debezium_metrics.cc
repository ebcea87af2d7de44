#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/monitor/connector_metrics.h"

namespace walpost {
namespace {

// Debezium's default max.queue.size. walpost bounds bytes, so dashboards see the share of those.
constexpr double kQueueCapacity = 8192;

// One of Debezium's MBeans.
class Bean {
 public:
  Bean(const ConnectorReading& connector, const char* context, Exposition& out)
      : labels_({{"plugin", "postgres"},
                 {"name", connector.topic_prefix},
                 {"context", context},
                 {"connector", connector.name}}),
        out_(out) {}

  void Add(const char* attribute, double value, Exposition::Labels labels = {}) {
    labels.insert(labels_.begin(), labels_.end());
    out_.Gauge(absl::StrCat("debezium_metrics_", attribute), "As in Debezium.", labels, value);
  }

  // `last_event_us` is zero if there has been none.
  void AddCommon(const ConnectorReading& connector, int64_t last_event_us) {
    const EventMetrics& event_metrics = connector.events;
    Add("MilliSecondsSinceLastEvent",
        last_event_us == 0 ? -1 : connector.AgeSeconds(last_event_us) * 1000);
    const auto limit_bytes = static_cast<double>(connector.view.window_limit_bytes);
    const double used =
        std::min(1.0, static_cast<double>(event_metrics.pending_bytes()) / limit_bytes);
    Add("QueueTotalCapacity", kQueueCapacity);
    Add("QueueRemainingCapacity", static_cast<int>(kQueueCapacity * (1 - used)));
    Add("CurrentQueueSizeInBytes", event_metrics.pending_bytes());
    Add("MaxQueueSizeInBytes", limit_bytes);
  }

 private:
  const Exposition::Labels labels_;
  Exposition& out_;
};

void AddStreamingBean(const ConnectorReading& connector, Exposition& out) {
  Bean bean(connector, "streaming", out);
  const EventMetrics& event_metrics = connector.events;
  const ConnectorState state = connector.health.state;
  int64_t seen = 0;
  for (const auto kind : {EventMetrics::kInsert, EventMetrics::kUpdate, EventMetrics::kDelete,
                          EventMetrics::kTruncate, EventMetrics::kMessage})
    seen += event_metrics.seen(kind);
  bean.AddCommon(connector, seen == 0 ? 0 : event_metrics.last_taken_us());
  bean.Add("Connected", state == ConnectorState::kStreaming || state == ConnectorState::kPolling ||
                            state == ConnectorState::kStalled);
  bean.Add("TotalNumberOfEventsSeen", seen);
  bean.Add("TotalNumberOfCreateEventsSeen", event_metrics.seen(EventMetrics::kInsert));
  bean.Add("TotalNumberOfUpdateEventsSeen", event_metrics.seen(EventMetrics::kUpdate));
  bean.Add("TotalNumberOfDeleteEventsSeen", event_metrics.seen(EventMetrics::kDelete));
  bean.Add("NumberOfEventsFiltered", event_metrics.filtered());
  bean.Add("NumberOfErroneousEvents",
           connector.view.failures[static_cast<size_t>(Cause::kBadEvent)]);
  bean.Add("NumberOfCommittedTransactions", event_metrics.seen(EventMetrics::kCommit));
  // Debezium's stands still during a stall. This one goes on rising.
  const double behind_ms =
      std::max(event_metrics.last_latency_us() / 1e3,
               connector.AgeSeconds(connector.pending.oldest_commit_us) * 1000);
  bean.Add("MilliSecondsBehindSource", seen == 0 && behind_ms == 0 ? -1 : behind_ms);
}

void AddSnapshotBean(const ConnectorReading& connector, Exposition& out) {
  Bean bean(connector, "snapshot", out);
  using Outcome = ConnectorStatus::SnapshotProgress::Outcome;
  const ConnectorStatus::SnapshotProgress& snapshot = connector.view.snapshot;
  bean.AddCommon(connector, snapshot.rows == 0 ? 0 : snapshot.latest_us);
  bean.Add("TotalNumberOfEventsSeen", connector.events.seen(EventMetrics::kRead));
  bean.Add("TotalTableCount", snapshot.tables);
  bean.Add("RemainingTableCount", snapshot.tables - snapshot.tables_done);
  bean.Add("SnapshotRunning", snapshot.outcome == Outcome::kRunning);
  bean.Add("SnapshotCompleted", snapshot.outcome == Outcome::kCompleted);
  bean.Add("SnapshotAborted", snapshot.outcome == Outcome::kAborted);
  bean.Add("SnapshotPaused", snapshot.outcome == Outcome::kPaused);
  bean.Add("SnapshotDurationInSeconds",
           SecondsBetween(snapshot.start_us, snapshot.outcome == Outcome::kRunning
                                                 ? connector.now_us
                                                 : snapshot.latest_us));
  for (const auto& [table, rows] : connector.view.snapshot_rows)
    bean.Add("RowsScanned", rows, {{"table", table}});
}

}  // namespace

void AddDebeziumMetrics(const ConnectorReading& connector, Exposition& out) {
  AddStreamingBean(connector, out);
  AddSnapshotBean(connector, out);
}

}  // namespace walpost

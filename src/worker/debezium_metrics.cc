#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/relay/courier.h"
#include "walpost/worker/monitoring.h"

namespace walpost {
namespace {

// Debezium's default max.queue.size. walpost bounds bytes, so dashboards see the share of those.
constexpr double kQueueCapacity = 8192;

// One of Debezium's MBeans.
class Bean {
 public:
  Bean(const Runner& runner, const char* context, Exposition& out)
      : labels_({{"plugin", "postgres"},
                 {"name", runner.profile()->topic_prefix},
                 {"context", context},
                 {"connector", runner.name()}}),
        out_(out) {}

  void Add(const char* attribute, double value, Exposition::Labels labels = {}) {
    labels.insert(labels_.begin(), labels_.end());
    out_.Gauge(absl::StrCat("debezium_metrics_", attribute), "As in Debezium.", labels, value);
  }

  // `last_event_us` is zero if there has been none.
  void AddCommon(const Traffic& traffic, int64_t last_event_us, int64_t now_us) {
    Add("MilliSecondsSinceLastEvent",
        last_event_us == 0 ? -1 : AgeSeconds(last_event_us, now_us) * 1000);
    const double used =
        std::min(1.0, static_cast<double>(traffic.pending_bytes()) / Courier::kBudgetBytes);
    Add("QueueTotalCapacity", kQueueCapacity);
    Add("QueueRemainingCapacity", static_cast<int>(kQueueCapacity * (1 - used)));
    Add("CurrentQueueSizeInBytes", traffic.pending_bytes());
    Add("MaxQueueSizeInBytes", Courier::kBudgetBytes);
  }

 private:
  const Exposition::Labels labels_;
  Exposition& out_;
};

void AddStreamingBean(Bean bean, const Runner& runner, const Activity::View& view, State state,
                      int64_t now_us) {
  const Traffic& traffic = runner.activity().traffic;
  int64_t seen = 0;
  for (const auto kind : {Traffic::kInsert, Traffic::kUpdate, Traffic::kDelete, Traffic::kTruncate,
                          Traffic::kMessage})
    seen += traffic.seen(kind);
  bean.AddCommon(traffic, seen == 0 ? 0 : traffic.last_taken_us(), now_us);
  bean.Add("Connected",
           state == State::kStreaming || state == State::kPolling || state == State::kStalled);
  bean.Add("TotalNumberOfEventsSeen", seen);
  bean.Add("TotalNumberOfCreateEventsSeen", traffic.seen(Traffic::kInsert));
  bean.Add("TotalNumberOfUpdateEventsSeen", traffic.seen(Traffic::kUpdate));
  bean.Add("TotalNumberOfDeleteEventsSeen", traffic.seen(Traffic::kDelete));
  bean.Add("NumberOfEventsFiltered", traffic.filtered());
  bean.Add("NumberOfErroneousEvents", view.failures[static_cast<size_t>(Cause::kBadEvent)]);
  bean.Add("NumberOfCommittedTransactions", traffic.seen(Traffic::kCommit));
  // Debezium's stands still during a stall. This one goes on rising.
  const double behind_ms = std::max(traffic.last_latency_us() / 1e3,
                                    AgeSeconds(runner.pending().oldest_commit_us, now_us) * 1000);
  bean.Add("MilliSecondsBehindSource", seen == 0 && behind_ms == 0 ? -1 : behind_ms);
}

void AddSnapshotBean(Bean bean, const Traffic& traffic, const Activity::View& view,
                     int64_t now_us) {
  using Outcome = Activity::SnapshotProgress::Outcome;
  const Activity::SnapshotProgress& snapshot = view.snapshot;
  bean.AddCommon(traffic, snapshot.rows == 0 ? 0 : snapshot.latest_us, now_us);
  bean.Add("TotalNumberOfEventsSeen", traffic.seen(Traffic::kRead));
  bean.Add("TotalTableCount", snapshot.tables);
  bean.Add("RemainingTableCount", snapshot.tables - snapshot.tables_done);
  bean.Add("SnapshotRunning", snapshot.outcome == Outcome::kRunning);
  bean.Add("SnapshotCompleted", snapshot.outcome == Outcome::kCompleted);
  bean.Add("SnapshotAborted", snapshot.outcome == Outcome::kAborted);
  bean.Add("SnapshotPaused", 0);
  bean.Add("SnapshotDurationInSeconds",
           AgeSeconds(snapshot.start_us,
                      snapshot.outcome == Outcome::kRunning ? now_us : snapshot.latest_us));
  for (const auto& [table, rows] : view.snapshot_rows)
    bean.Add("RowsScanned", rows, {{"table", table}});
}

}  // namespace

void AddDebeziumMetrics(const Runner& runner, const Health& health, int64_t now_us,
                        Exposition& out) {
  const Activity::View view = runner.activity().view();
  const Traffic& traffic = runner.activity().traffic;
  AddStreamingBean(Bean(runner, "streaming", out), runner, view, health.state, now_us);
  AddSnapshotBean(Bean(runner, "snapshot", out), traffic, view, now_us);
}

}  // namespace walpost

#include "walpost/worker/backlog_watcher.h"

#include <algorithm>

#include "walpost/base/status.h"
#include "walpost/ops/connector.h"
#include "walpost/postgres/postgres_poller.h"

namespace walpost {
namespace {

using Backlog = ConnectorStatus::Backlog;

constexpr absl::Duration kBacklogLook = absl::Seconds(1);
// A relay that waits for Kafka counts only every other second.
constexpr absl::Duration kRelaysLeeway = absl::Milliseconds(1500);
constexpr absl::Duration kIdleUntilDisconnect = absl::Seconds(10);

// A relay that has not polled yet cannot say which tables were renamed, but the position topic can.
absl::StatusOr<std::vector<TableIdentity>> ReadPolledTables(const Settings& settings,
                                                            const Clock& clock) {
  Connector connector = {clock, settings};
  ASSIGN_OR_RETURN(connector.sink, KafkaSink::Create(connector.settings, clock));
  return connector.ReadKnownTables().outboxes;
}

absl::StatusOr<Backlog> CountPendingRows(PostgresPoller& database, const Settings& settings,
                                         const std::optional<Backlog>& last, const Clock& clock) {
  Backlog total = {.tables = last ? last->tables : nullptr};
  if (total.tables == nullptr) {
    ASSIGN_OR_RETURN(std::vector<TableIdentity> known, ReadPolledTables(settings, clock));
    total.tables = std::make_shared<std::vector<TableIdentity>>(std::move(known));
  }
  const absl::Time start = clock.Now();
  ASSIGN_OR_RETURN(const std::vector<PolledTableState> tables, database.Inspect(*total.tables));
  for (const PolledTableState& table : tables) {
    RETURN_IF_ERROR(table.fault);
    total.Add(table.backlog.rows, table.backlog.oldest_us);
  }
  total.Schedule(start, clock.Now());
  return total;
}

}  // namespace

BacklogWatcher::BacklogWatcher(std::shared_ptr<const Settings> settings, ConnectorStatus& status,
                               const Clock& clock)
    : settings_(std::move(settings)),
      status_(status),
      clock_(clock),
      thread_(&BacklogWatcher::Watch, this) {}

BacklogWatcher::~BacklogWatcher() {
  clock_.RequestStop();
  thread_.join();
}

void BacklogWatcher::Watch() {
  Settings settings = *settings_;
  // Copies of options share the list of keys asked for, which only one thread may add to.
  settings.options = Options(settings.options.Written());
  PostgresPoller database(settings, clock_);
  absl::Time last_try = clock_.Now();
  absl::Time next_try = last_try + kRelaysLeeway;
  while (!clock_.WaitForStop(kBacklogLook)) {
    const absl::Time now = clock_.Now();
    if (now > last_try + kIdleUntilDisconnect) database.Disconnect();
    const ConnectorStatus::View view = status_.view();
    if (view.state == ConnectorState::kStandby || now < next_try ||
        (view.backlog && now < view.backlog->next_count + kRelaysLeeway)) {
      continue;
    }
    const absl::StatusOr<Backlog> backlog =
        CountPendingRows(database, settings, view.backlog, clock_);
    last_try = clock_.Now();
    if (backlog.ok()) {
      status_.Report(*backlog);
    } else {
      // The last count runs out, and the figure shows as unknown.
      database.Disconnect();
      next_try = last_try + Backlog::kGrace;
    }
  }
}

}  // namespace walpost

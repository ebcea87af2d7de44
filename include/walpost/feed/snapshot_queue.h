#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "walpost/feed/snapshot_observer.h"
#include "walpost/feed/snapshot_report.h"
#include "walpost/feed/table_snapshot.h"

namespace walpost {

// Works through the connector's snapshot jobs, a table at a time, for one session.
// docs/internals/snapshots.md explains the order of rows and changes. One thread.
class SnapshotQueue {
 public:
  // What the stream should do until the next Pump().
  enum class Turn {
    kIdle,     // There is no job to work on.
    kWaiting,  // A job waits for something, perhaps for the stream.
    kBusy,     // Deliver what has arrived, and wait for nothing.
    kAhead,    // Deliver nothing.
  };

  // It starts from the session's stored position. If the reader is anchored, then at the slot's
  // own moment. Without `streams`, every job goes ahead.
  SnapshotQueue(const SnapshotContext& context, ConnectorStatus& status, bool streams = true);
  SnapshotQueue(const SnapshotQueue&) = delete;
  SnapshotQueue& operator=(const SnapshotQueue&) = delete;
  ~SnapshotQueue() { report_.Interrupted(/*paused=*/false); }

  void set_stream(StreamPlace* stream) { stream_ = stream; }
  void set_observer(SnapshotObserver* observer) { observer_ = observer; }

  // It covers all that was sent. These two may be called at any time.
  Snapshots state();
  void Add(SnapshotJob job);
  // Not from inside any other call to the queue.
  void Edit(absl::FunctionRef<void(Snapshots&)> edit);

  absl::StatusOr<Turn> Pump();

  // Whether the calls below have anything to do.
  bool has_jobs() const { return !state_.jobs.empty() || !added_.empty(); }
  // The stream has this new change of `table` in hand, and the rows that must go before it are
  // sent now. False if the change itself was among them.
  absl::StatusOr<bool> BeforeChange(const Table& table, bool is_outbox, const Change& change,
                                    uint32_t xid);
  // The same for a logical message, which may be an event for the keys of an outbox.
  absl::Status BeforeMessage(uint32_t xid);
  StreamedInserts& streamed();
  // While rows are owed the slot keeps what follows this, so that after a crash the next session
  // sees the stream's inserts again.
  std::optional<Lsn> KeptFrom() const;

  // The session is about to hold at a row, perhaps for hours.
  void Suspend();
  // Whether a signal could pause or stop the job that is being read.
  bool runs_incremental_snapshot() const {
    return running_job_ != nullptr && running_job_->kind == SnapshotJob::Kind::kIncremental;
  }

 private:
  static constexpr absl::Duration kFirstPatience = absl::Milliseconds(200);

  void TakeAdded();
  void JobsHaveChanged();
  bool GoesAhead(const SnapshotJob& job) const;
  bool IsOutbox(uint32_t oid) const;
  SnapshotJob* Choose();
  absl::StatusOr<Turn> Work(SnapshotJob& job);
  absl::Status Begin(SnapshotJob& job);
  absl::StatusOr<bool> Anchor(const SnapshotJob& job);
  absl::Status End(SnapshotJob& job);
  absl::StatusOr<TableProgress*> StartTable(SnapshotJob& job, uint32_t oid);
  void Run(SnapshotJob& job, TableProgress& progress);
  TableSnapshot::Rules RulesFor(const SnapshotJob& job, const TableProgress& progress) const;
  absl::Status CheckOpened(const SnapshotJob& job);
  bool LaterTablesHaveRows(const SnapshotJob& job);
  absl::Status AfterRun(TableSnapshot::Pumped pumped);
  absl::Status AfterReadError(const absl::Status& error, SnapshotJob& job, TableProgress& progress);
  absl::Status EndTable(SnapshotJob& job, TableProgress& progress,
                        SnapshotStep::TableOutcome outcome);
  void StopRun();
  absl::Status Observe(SnapshotStep::Kind kind, const SnapshotJob& job,
                       const TableProgress* progress = nullptr,
                       SnapshotStep::TableOutcome outcome = SnapshotStep::TableOutcome::kSent);
  std::string NameOfTable(uint32_t oid) const;

  // In snapshot_changes.cc.
  absl::Status SendOldEvents(uint32_t oid, uint32_t xid);
  absl::Status SendFirstPart(SnapshotJob& job, uint32_t oid, uint32_t xid);
  absl::StatusOr<uint32_t> FindBoundary(uint32_t oid, uint32_t xid);
  absl::Status Wait();

  SnapshotContext context_;
  SnapshotReader& reader_;
  bool streams_;
  bool polled_;
  bool at_slot_start_;  // The reader's anchor is the slot's own moment.
  StreamPlace* stream_ = nullptr;
  SnapshotObserver* observer_ = nullptr;
  SnapshotReport report_;
  Snapshots state_;
  std::vector<SnapshotJob> added_;  // Adding to `state_` would move the job that is running.
  StreamedInserts streamed_;
  bool may_owe_old_events_ = false;
  int64_t outboxes_owed_ = 0;
  absl::Time jobs_changed_at_;
  bool old_events_are_sent_ = false;
  const SnapshotJob* announced_ = nullptr;
  SnapshotJob* running_job_ = nullptr;
  TableProgress* running_table_ = nullptr;
  std::optional<TableSnapshot> run_;
  TableSurvey survey_;
  bool key_is_hidden_ = false;
  bool lacks_key_ = false;
  std::optional<uint32_t> floor_;                 // Of the outbox whose old events are being sent.
  std::optional<std::vector<uint32_t>> writers_;  // That a job which goes ahead waits for.
  absl::Time retry_at_ = absl::InfinitePast();
  bool commits_may_await_us_ = false;
  absl::Time next_settings_look_ = absl::InfinitePast();
  absl::Duration patience_ = kFirstPatience;  // How long a change may wait for the table's chunks.
  std::string last_trouble_;
};

}  // namespace walpost

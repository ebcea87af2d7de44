// SnapshotQueue's work on one table: how it is read, and what follows from the outcome.
#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/catalog/hidden_columns.h"
#include "walpost/config/text_file.h"
#include "walpost/feed/snapshot_plan.h"
#include "walpost/feed/snapshot_queue.h"

namespace walpost {
namespace {

using TableOutcome = SnapshotStep::TableOutcome;

// Beside the stream, a change of the table may have to wait for the chunks that are started.
constexpr size_t kChunkBytesBeside = 1 << 20;
constexpr int64_t kChunkRowsBeside = 4096;
constexpr size_t kChunkBytesAhead = 2 << 20;
constexpr int64_t kChunksPerSecondAtARate = 10;

}  // namespace

bool SnapshotQueue::IsOutbox(uint32_t oid) const {
  const KnownTable* known = context_.keeper.catalog().Find(oid);
  return polled_ || (known != nullptr && known->outbox);
}

absl::StatusOr<TableProgress*> SnapshotQueue::StartTable(SnapshotJob& job, uint32_t oid) {
  std::erase(job.tables, oid);
  TableProgress& progress = job.started.emplace_back(
      TableProgress{.oid = oid, .boundary = IsOutbox(oid) ? job.boundary : ""});
  RETURN_IF_ERROR(Observe(SnapshotStep::Kind::kTableStarted, job, &progress));
  return &progress;
}

TableSnapshot::Rules SnapshotQueue::RulesFor(const SnapshotJob& job,
                                             const TableProgress& progress) const {
  const bool ahead = GoesAhead(job);
  TableSnapshot::Rules rules = {.awaits_writers = !ahead,
                                .awaits_stream = !ahead,
                                .is_outbox = IsOutbox(progress.oid),
                                .skips_streamed = !ahead && job.skips_streamed_rows()};
  ScanRequest& request = rules.request;
  if (const Inventory::Captured* captured = context_.keeper.inventory().FindCaptured(progress.oid))
    request = RowsOf(context_.settings, job, *captured, polled_);
  request.in_write_order = rules.is_outbox && request.surrogate_key.empty();
  request.updates_are_streamed =
      streams_ && !context_.settings.skipped.updates &&
      absl::StrContains(context_.keeper.inventory().publication().operations, 'u');
  request.as_of_anchor = ahead;
  request.chunk_bytes = ahead ? kChunkBytesAhead : kChunkBytesBeside;
  if (!ahead) request.chunk_rows = kChunkRowsBeside;
  if (job.kind == SnapshotJob::Kind::kIncremental)
    request.chunk_rows = DebeziumChunkRows(context_.settings);
  if (job.is_incremental() && context_.settings.snapshot.chunk_rows != 0)
    request.chunk_rows = context_.settings.snapshot.chunk_rows;
  request.surveys = job.is_incremental() && context_.settings.signals.notifies();
  if (request.surveys) rules.rows_per_report = DebeziumChunkRows(context_.settings);
  if (job.rows_per_second > 0) {
    request.chunk_rows =
        std::clamp<int64_t>(job.rows_per_second / kChunksPerSecondAtARate, 1, request.chunk_rows);
  }
  if (ahead || !((rules.is_outbox && job.is_owed()) || progress.second_part)) return rules;

  const std::optional<XidSnapshot> boundary = XidSnapshot::Parse(progress.boundary);
  if (!boundary) {
    rules.sets_boundary = rules.awaits_stream = job.skips_streamed_rows();
    return rules;
  }
  request.boundary = *boundary;
  request.part = progress.second_part ? ScanRequest::Part::kNotSeenByBoundary
                                      : ScanRequest::Part::kSeenByBoundary;
  rules.awaits_writers = rules.awaits_stream = progress.second_part;
  rules.notes_sent_before = floor_;
  return rules;
}

void SnapshotQueue::Run(SnapshotJob& job, TableProgress& progress) {
  running_job_ = &job;
  running_table_ = &progress;
  lacks_key_ = key_is_hidden_ = false;
  run_.emplace(context_, *stream_, streamed_, job, progress, RulesFor(job, progress),
               TableSnapshot::Hooks{
                   .opened = [this, &job] { return CheckOpened(job); },
                   .chunk_sent =
                       [this, &job, &progress] {
                         survey_ = run_.value().scan()->survey();
                         return Observe(SnapshotStep::Kind::kChunkSent, job, &progress);
                       },
                   .later_tables_have_rows = [this, &job] { return LaterTablesHaveRows(job); }});
}

// The scan has the columns' names of a moment ago, and fails if they change. So a look that is made
// now knows of every rename that could have taken a hidden column from under its rule.
absl::Status SnapshotQueue::CheckOpened(const SnapshotJob& job) {
  const TableScan& scan = *run_.value().scan();
  const Table& table = scan.table();
  RETURN_IF_ERROR(context_.keeper.LookAt(table.oid).status());
  if (const KnownTable* known = context_.keeper.catalog().Find(table.oid))
    RETURN_IF_ERROR(CheckHiddenColumns(*known));
  key_is_hidden_ = absl::c_any_of(scan.order_columns(), [&](const std::string& column) {
    return context_.pipeline.Hides(table.QualifiedName(), column);
  });
  lacks_key_ =
      job.kind == SnapshotJob::Kind::kIncremental && table.key.empty() && job.surrogate_key.empty();
  return lacks_key_
             ? absl::FailedPreconditionError(absl::StrCat(
                   "it has no key; give a surrogate-key, or use `walpost backfill CONNECTOR ",
                   ShellWord(table.QualifiedName()), "`"))
             : absl::OkStatus();
}

// Only a record's mark depends on this, so a table that cannot be read now counts as having rows.
bool SnapshotQueue::LaterTablesHaveRows(const SnapshotJob& job) {
  const Inventory& inventory = context_.keeper.inventory();
  return absl::c_any_of(job.tables, [&](uint32_t oid) {
    const Inventory::Captured* captured = inventory.FindCaptured(oid);
    if (captured == nullptr) return false;
    ScanRequest request = RowsOf(context_.settings, job, *captured, polled_);
    request.as_of_anchor = GoesAhead(job);
    return reader_.HasRows(inventory, *captured, request).value_or(true);
  });
}

absl::Status SnapshotQueue::AfterRun(TableSnapshot::Pumped pumped) {
  SnapshotJob& job = *running_job_;
  TableProgress& progress = *running_table_;
  const Inventory& inventory = context_.keeper.inventory();
  report_.Advanced(job, NameOfTable(progress.oid), progress.rows,
                   EstimateRows(inventory, progress.oid));
  if (pumped == TableSnapshot::Pumped::kBusy || pumped == TableSnapshot::Pumped::kWaiting)
    return absl::OkStatus();
  const absl::Status error = run_.value().read_error();
  if (error.ok()) survey_ = run_.value().scan()->survey();
  const TableSnapshot::Rules& rules = run_.value().rules();
  const bool was_first_part = rules.is_outbox
                                  ? rules.request.part == ScanRequest::Part::kSeenByBoundary
                                  : !progress.second_part && !progress.boundary.empty();
  StopRun();
  if (!error.ok()) return AfterReadError(error, job, progress);
  last_trouble_.clear();
  patience_ = kFirstPatience;
  if (!was_first_part)
    return EndTable(job, progress, progress.rows > 0 ? TableOutcome::kSent : TableOutcome::kEmpty);
  progress.second_part = true;
  progress.scan = {};
  return absl::OkStatus();
}

// The stream goes on whatever becomes of a reader, so the table is tried again within the session.
absl::Status SnapshotQueue::AfterReadError(const absl::Status& error, SnapshotJob& job,
                                           TableProgress& progress) {
  const Fault fault = Classify(error);
  const std::string name = NameOfTable(progress.oid);
  const absl::Time now = context_.clock.Now();
  if (fault == Fault::kStop) return error;
  if (fault == Fault::kRestart) {
    RETURN_IF_ERROR(context_.keeper.Look());
    const Inventory::Captured* captured = context_.keeper.inventory().FindCaptured(progress.oid);
    if (captured == nullptr || captured->leaves.empty()) {
      LogWarning("the ", NameOf(job), " leaves out ", name,
                 ", which is gone or no longer captured");
      if (!job.is_owed()) job.error = name + " is gone or no longer captured";
      return EndTable(job, progress, TableOutcome::kGone);
    }
    retry_at_ = now + absl::Milliseconds(10);
    return absl::OkStatus();
  }
  if (fault == Fault::kNoAnswer || fault == Fault::kOutage) {
    // If it is the database that has gone, the session must end.
    RETURN_IF_ERROR(reader_.Now().status());
    const bool locked = fault == Fault::kNoAnswer;
    retry_at_ = now + (locked ? absl::Milliseconds(200) : absl::Seconds(1));
    const std::string trouble =
        locked ? absl::StrCat("the snapshot is waiting for ", error.message())
               : absl::StrCat("cannot read ", name, ": ", error.message(), "; trying again");
    if (trouble != std::exchange(last_trouble_, trouble))
      Log(locked ? LogLevel::kInfo : LogLevel::kWarning, trouble);
    return absl::OkStatus();
  }
  if (job.is_owed()) return Annotate(error, "cannot take the snapshot of " + name);
  job.error = absl::StrCat("cannot read ", name, ": ", error.message());
  LogError(NameOf(job), ": ", job.error);
  return EndTable(job, progress, lacks_key_ ? TableOutcome::kNoKey : TableOutcome::kFailed);
}

absl::Status SnapshotQueue::EndTable(SnapshotJob& job, TableProgress& progress,
                                     TableOutcome outcome) {
  RETURN_IF_ERROR(Observe(SnapshotStep::Kind::kTableDone, job, &progress, outcome));
  if (outcome != TableOutcome::kFailed && outcome != TableOutcome::kNoKey && job.choices.empty())
    std::erase(state_.never_sent, progress.oid);
  if (job.is_owed() && outboxes_owed_ > 0 && IsOutbox(progress.oid)) --outboxes_owed_;
  job.started.erase(job.started.begin() + (&progress - job.started.data()));
  return absl::OkStatus();
}

void SnapshotQueue::StopRun() {
  if (run_) run_->Save();
  run_.reset();
  running_job_ = nullptr;
  running_table_ = nullptr;
}

void SnapshotQueue::Suspend() {
  if (run_) run_->Suspend();
}

}  // namespace walpost

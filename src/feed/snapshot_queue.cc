// The jobs: which is worked on, and how one begins and ends.
#include "walpost/feed/snapshot_queue.h"

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/snapshot_plan.h"

namespace walpost {
namespace {

using JobKind = SnapshotJob::Kind;

constexpr absl::Duration kSettingsInterval = absl::Seconds(2);
// A plain table's row that follows its own insert does no harm, and a long snapshot that kept the
// slot still would fill the disk, and keep a standby from copying the slot.
constexpr absl::Duration kLongestKeepingForPlainTables = absl::Seconds(30);

}  // namespace

SnapshotQueue::SnapshotQueue(const SnapshotContext& context, ConnectorStatus& status, bool streams)
    : context_(context),
      reader_(context.database.snapshots()),
      streams_(streams),
      polled_(context.session.checkpointer.stored().polled),
      at_slot_start_(reader_.is_anchored()),
      report_(context.clock, status),
      state_(context.session.checkpointer.stored().snapshots),
      streamed_(context.keeper.catalog()) {
  JobsHaveChanged();
}

Snapshots SnapshotQueue::state() {
  if (run_) run_->Save();
  Snapshots state = state_;
  state.jobs.insert(state.jobs.end(), added_.begin(), added_.end());
  return state;
}

void SnapshotQueue::Add(SnapshotJob job) {
  job.since = context_.session.checkpointer.stored().cursor.lsn;
  added_.push_back(std::move(job));
}

void SnapshotQueue::TakeAdded() {
  if (added_.empty()) return;
  // The run refers to its job, so the jobs may move only once it has stopped.
  if (state_.jobs.size() + added_.size() > state_.jobs.capacity()) {
    StopRun();
    const ptrdiff_t announced = announced_ != nullptr ? announced_ - state_.jobs.data() : -1;
    state_.jobs.reserve(2 * (state_.jobs.size() + added_.size()));
    if (announced >= 0) announced_ = &state_.jobs[announced];
  }
  absl::c_move(std::exchange(added_, {}), std::back_inserter(state_.jobs));
  JobsHaveChanged();
}

void SnapshotQueue::Edit(absl::FunctionRef<void(Snapshots&)> edit) {
  Snapshots edited = state();
  const std::vector<SnapshotJob> before = edited.jobs;
  edit(edited);
  if (edited.jobs == before) {
    edited.jobs.swap(state_.jobs);
    std::swap(state_, edited);
    return;
  }
  for (const SnapshotJob& job : before) {
    const auto is_it = [&](const SnapshotJob& each) {
      return each.kind == job.kind && each.id == job.id;
    };
    const auto now = absl::c_find_if(edited.jobs, is_it);
    if (now == edited.jobs.end() || (now->paused && !job.paused))
      LogInfo(NameOf(job), now == edited.jobs.end() ? " is cancelled" : " is paused");
  }
  StopRun();
  added_.clear();
  state_ = std::move(edited);
  announced_ = nullptr;
  JobsHaveChanged();
  // An anchor must not outlive its job, or a later one would send rows as they were then.
  if (!at_slot_start_) reader_.Release();
  if (Choose() == nullptr) report_.Interrupted(/*paused=*/!state_.jobs.empty());
}

void SnapshotQueue::JobsHaveChanged() {
  std::vector<uint32_t> watched;
  outboxes_owed_ = 0;
  jobs_changed_at_ = context_.clock.Now();
  for (const SnapshotJob& job : state_.jobs) {
    if (job.is_owed())
      outboxes_owed_ +=
          absl::c_count_if(job.TablesLeft(), [&](uint32_t oid) { return IsOutbox(oid); });
    if (job.skips_streamed_rows() && !context_.settings.skipped.inserts)
      absl::c_copy(job.TablesLeft(), std::back_inserter(watched));
  }
  streamed_.Watch(watched);
  may_owe_old_events_ = state_.HasOwedJob();
  old_events_are_sent_ = false;
}

StreamedInserts& SnapshotQueue::streamed() {
  TakeAdded();
  return streamed_;
}

// If walpost is a synchronous standby, keeping back an acknowledgement would hang the application's
// commits, and with them the job that waits for those.
std::optional<Lsn> SnapshotQueue::KeptFrom() const {
  const absl::Time now = context_.clock.Now();
  if (commits_may_await_us_ ||
      (outboxes_owed_ == 0 && now - jobs_changed_at_ > kLongestKeepingForPlainTables)) {
    return std::nullopt;
  }
  const std::vector<SnapshotJob>& jobs = context_.session.checkpointer.stored().snapshots.jobs;
  const auto oldest = absl::c_find_if(jobs, [](const SnapshotJob& job) { return job.is_owed(); });
  return oldest == jobs.end() ? std::nullopt : std::optional(oldest->since);
}

bool SnapshotQueue::GoesAhead(const SnapshotJob& job) const {
  if (!streams_ || job.kind == JobKind::kAgain || job.kind == JobKind::kBlocking) return true;
  if (job.kind == JobKind::kAfterGap) return context_.keeper.only_inserts_needed();
  return job.kind == JobKind::kFirst && at_slot_start_;
}

SnapshotJob* SnapshotQueue::Choose() {
  const auto rank = [this](const SnapshotJob& job) {
    return job.paused || (!streams_ && !job.is_owed()) ? 3
           : GoesAhead(job)                            ? 0
           : job.is_owed()                             ? 1
                                                       : 2;
  };
  const auto best = absl::c_min_element(
      state_.jobs, [&](const SnapshotJob& a, const SnapshotJob& b) { return rank(a) < rank(b); });
  return best == state_.jobs.end() || rank(*best) == 3 ? nullptr : &*best;
}

absl::StatusOr<SnapshotQueue::Turn> SnapshotQueue::Pump() {
  if (!has_jobs()) return Turn::kIdle;
  TakeAdded();
  if (!run_) at_slot_start_ &= reader_.is_anchored();
  if (const absl::Time now = context_.clock.Now();
      may_owe_old_events_ && now >= next_settings_look_) {
    ASSIGN_OR_RETURN(commits_may_await_us_, reader_.MayCommitsAwaitRelay());
    next_settings_look_ = now + kSettingsInterval;
  }
  SnapshotJob* job = Choose();
  if (job == nullptr) return Turn::kIdle;
  const bool ahead = GoesAhead(*job);
  Turn turn = Turn::kWaiting;
  if (context_.clock.Now() >= retry_at_) {
    ASSIGN_OR_RETURN(turn, Work(*job));
  }
  if (!ahead) return turn;
  if (turn == Turn::kWaiting) RETURN_IF_ERROR(Wait());
  return Turn::kAhead;
}

absl::StatusOr<SnapshotQueue::Turn> SnapshotQueue::Work(SnapshotJob& job) {
  if (running_job_ != &job) StopRun();
  if (!run_) {
    if (GoesAhead(job) && !reader_.is_anchored()) {
      ASSIGN_OR_RETURN(const bool anchored, Anchor(job));
      if (!anchored) return Turn::kWaiting;
    }
    RETURN_IF_ERROR(Begin(job));
    // The second parts come last, as they wait for the backlog.
    auto next = absl::c_find_if(job.started, [](const auto& table) { return !table.second_part; });
    if (next == job.started.end() && !job.tables.empty()) {
      RETURN_IF_ERROR(StartTable(job, job.tables.front()).status());
      next = job.started.end() - 1;
    }
    if (job.started.empty()) {
      RETURN_IF_ERROR(End(job));
      return Turn::kBusy;
    }
    Run(job, next != job.started.end() ? *next : job.started.front());
  }
  ASSIGN_OR_RETURN(const TableSnapshot::Pumped pumped, run_.value().Pump());
  RETURN_IF_ERROR(AfterRun(pumped));
  return pumped == TableSnapshot::Pumped::kWaiting ? Turn::kWaiting : Turn::kBusy;
}

absl::Status SnapshotQueue::Begin(SnapshotJob& job) {
  if (std::exchange(announced_, &job) == &job) return absl::OkStatus();
  const bool resumed = job.start_us != 0;
  if (!resumed) {
    job.start_us = context_.clock.WallTimeUs();
    job.table_count = std::ssize(job.tables);
    job.estimated_rows = 0;
    for (const uint32_t oid : job.tables)
      job.estimated_rows += EstimateRows(context_.keeper.inventory(), oid);
  }
  report_.Started(job, resumed);
  return resumed ? absl::OkStatus() : Observe(SnapshotStep::Kind::kStarted, job);
}

// The last commit that was delivered must be visible first. After `recover`, so must what any
// transaction has written before its table joined the publication again.
absl::StatusOr<bool> SnapshotQueue::Anchor(const SnapshotJob& job) {
  const bool is_new = !writers_;
  if (is_new) {
    ASSIGN_OR_RETURN(writers_, reader_.FindWriters(
                                   WithPartitions(context_.keeper.inventory(), job.TablesLeft())));
    const uint32_t last_xid = stream_->provenance().xid != 0
                                  ? stream_->provenance().xid
                                  : context_.session.checkpointer.stored().cursor.last.xid;
    if (job.kind != JobKind::kAfterGap)
      std::erase_if(*writers_, [&](uint32_t xid) { return xid != last_xid; });
  }
  ASSIGN_OR_RETURN(const XidSnapshot now, reader_.Now());
  std::erase_if(*writers_, [&](uint32_t xid) { return now.Sees(xid); });
  if (!writers_->empty()) {
    if (is_new)
      LogInfo("the snapshot is waiting for the open transaction ", writers_->front(), " to end");
    return false;
  }
  writers_.reset();
  RETURN_IF_ERROR(reader_.Anchor("").status());
  return true;
}

absl::Status SnapshotQueue::End(SnapshotJob& job) {
  RETURN_IF_ERROR(Observe(SnapshotStep::Kind::kCompleted, job));
  const auto place = state_.jobs.begin() + (&job - state_.jobs.data());
  const SnapshotJob ended = std::move(job);
  state_.jobs.erase(place);
  state_.NoteEnded(ended);
  announced_ = nullptr;
  at_slot_start_ = false;
  JobsHaveChanged();
  if (reader_.is_anchored() || Choose() == nullptr) reader_.Release();
  RETURN_IF_ERROR(stream_->Checkpoint());
  report_.Finished(ended);
  return absl::OkStatus();
}

absl::Status SnapshotQueue::Wait() { return context_.session.window.Wait(absl::Milliseconds(5)); }

absl::Status SnapshotQueue::Observe(SnapshotStep::Kind kind, const SnapshotJob& job,
                                    const TableProgress* progress,
                                    SnapshotStep::TableOutcome outcome) {
  if (observer_ == nullptr) return absl::OkStatus();
  SnapshotStep step = {.kind = kind, .job = &job, .progress = progress, .outcome = outcome};
  if (progress != nullptr) {
    step.table = NameOfTable(progress->oid);
    step.survey = survey_;
    step.key_is_hidden = key_is_hidden_;
  }
  return observer_->Observe(step);
}

std::string SnapshotQueue::NameOfTable(uint32_t oid) const {
  if (const Inventory::Captured* captured = context_.keeper.inventory().FindCaptured(oid))
    return captured->reported.QualifiedName();
  const KnownTable* known = context_.keeper.catalog().Find(oid);
  return known != nullptr ? known->name.QualifiedName() : absl::StrCat("the table ", oid);
}

}  // namespace walpost

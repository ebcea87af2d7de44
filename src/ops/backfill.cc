#include "walpost/ops/backfill.h"

#include <random>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/base/stoppable_clock.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/feed/backfill_requests.h"
#include "walpost/feed/recover.h"
#include "walpost/feed/skip.h"
#include "walpost/feed/snapshot_plan.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

using BackfillAction = BackfillRequest::Action;
using BackfillStage = BackfillState::Stage;

constexpr absl::Duration kRepeatRequestAfter = absl::Seconds(2);
constexpr absl::Duration kLongestWaitForRelay = absl::Seconds(60);

absl::StatusOr<StartupState> ReadRelayState(Connector& connector) {
  if (!connector.uses_slot() || connector.settings.snapshot.mode == SnapshotMode::kInitialOnly) {
    return absl::InvalidArgumentError(
        "a backfill runs beside a stream, and this connector has none; for an outbox that is "
        "polled, use the replay command");
  }
  if (!connector.source->Sql().ok()) RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(StartupState state, connector.ReadState());
  if (!IsResumable(state.journal.position)) {
    return absl::FailedPreconditionError(
        "walpost has not run this connector yet; start its relay first");
  }
  return state;
}

// As people type it: with or without quotes, in any letter case, and without its schema.
absl::StatusOr<const Inventory::Captured*> FindTableToBackfill(const Inventory& inventory,
                                                               const std::string& typed) {
  const std::string name = absl::StrReplaceAll(absl::StripAsciiWhitespace(typed), {{"\"", ""}});
  std::vector<const Inventory::Captured*> found;
  std::vector<std::string> names;
  for (const Inventory::Captured& captured : inventory.captured()) {
    const std::string own = captured.table.QualifiedName();
    if (own == name) return &captured;
    if (!absl::EqualsIgnoreCase(own, name) && !absl::EqualsIgnoreCase(captured.table.name, name) &&
        !absl::EqualsIgnoreCase(captured.reported.QualifiedName(), name)) {
      continue;
    }
    found.push_back(&captured);
    names.push_back(own);
  }
  if (found.size() == 1) return found.front();
  if (!found.empty())
    return absl::InvalidArgumentError(name + " may be " + absl::StrJoin(names, " or ") +
                                      "; say which");
  return absl::InvalidArgumentError(absl::StrCat(
      "the connector captures no table ", name,
      ". Give it as SCHEMA.TABLE, or for a partition give its parent. If it is new, add it to "
      "table.include.list and restart the relay first"));
}

// Has the server check the rights, and parse the condition, without reading a row.
absl::Status TryReading(Connector& connector, const SnapshotJob& job,
                        const Inventory::Captured& captured) {
  SnapshotReader& reader = connector.source->snapshots();
  const absl::Status opened = reader
                                  .Open(connector.catalog->inventory(), captured,
                                        RowsOf(connector.settings, job, captured, /*polled=*/false))
                                  .status();
  reader.Release();
  const Fault fault = Classify(opened);
  if (fault == Fault::kNoAnswer || fault == Fault::kRestart) return absl::OkStatus();
  const absl::Status error = Annotate(opened, "cannot read " + captured.table.QualifiedName());
  const bool is_bad_sql = fault == Fault::kFatal && !absl::IsPermissionDenied(opened);
  return is_bad_sql ? absl::InvalidArgumentError(absl::StrCat(
                          error.message(), ". --where takes one condition, as after WHERE"))
                    : error;
}

bool HoldsSlot(const StartupState& state) { return state.slot && state.slot->holder_pid != 0; }

// `is_taken` looks at what a relay has stored.
absl::Status Request(Connector& connector, BackfillRequest request,
                     absl::FunctionRef<bool(const Snapshots&)> is_taken) {
  const Clock& clock = connector.clock;
  const absl::Time deadline = clock.Now() + kLongestWaitForRelay;
  for (absl::Time repeat_at = clock.Now(); !clock.stop_requested();
       clock.Sleep(kBackfillWatchInterval / 4)) {
    ASSIGN_OR_RETURN(const Journal journal, ReadJournal(connector.settings, *connector.sink));
    const Snapshots snapshots = journal.position.value_or(Position()).snapshots;
    if (request.number != 0 && snapshots.last_request >= request.number && is_taken(snapshots))
      return absl::OkStatus();
    if (clock.Now() < repeat_at) continue;
    if (request.number != 0) {
      // A relay that is held at an event of the stream takes no request, but reads it afterwards.
      const std::optional<HeldEvent> held = FindHeldEvent(journal);
      if (clock.Now() >= deadline || (held && held->event.commit_lsn)) return absl::OkStatus();
    }
    if (request.number <= snapshots.last_request) {
      request.number = snapshots.last_request + 1;
      for (const BackfillRequest& other : journal.requests)
        request.number = std::max(request.number, other.number + 1);
    }
    RETURN_IF_ERROR(connector.sink->Write(RequestEntry(request)));
    RETURN_IF_ERROR(connector.source->snapshots().CallRelay());
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, connector.source->slot().Find());
    if (!slot || slot->holder_pid == 0) return absl::OkStatus();
    repeat_at = clock.Now() + kRepeatRequestAfter;
  }
  return StopRequested();
}

BackfillState StateOfJob(const SnapshotJob& job, BackfillStage stage, const Inventory& inventory) {
  BackfillState state = {stage, job};
  for (const uint32_t oid : job.TablesLeft()) {
    if (const Inventory::Captured* captured = inventory.FindCaptured(oid))
      state.tables.push_back(captured->table.QualifiedName());
  }
  return state;
}

BackfillStage StageOfEnded(const SnapshotJob& job) {
  if (job.cancelled) return BackfillStage::kCancelled;
  return job.error.empty() ? BackfillStage::kDone : BackfillStage::kFailed;
}

// As they will be once a relay has taken the requests that wait for it.
absl::StatusOr<BackfillOutcome> ListBackfills(Connector& connector, const std::string& id) {
  ASSIGN_OR_RETURN(const StartupState state, ReadRelayState(connector));
  const Snapshots& stored = state.position.snapshots;
  Snapshots coming = stored;
  TakeRequests(state.journal.requests, coming);
  BackfillOutcome outcome = {.relay_is_running = HoldsSlot(state)};
  const auto add = [&](const SnapshotJob& job, BackfillStage stage) {
    if (job.kind == SnapshotJob::Kind::kBackfill && (id.empty() || job.id == id))
      outcome.backfills.push_back(StateOfJob(job, stage, connector.catalog->inventory()));
  };
  for (const SnapshotJob& job : coming.ended) add(job, StageOfEnded(job));
  for (const SnapshotJob& job : coming.jobs) {
    add(job, job.paused                               ? BackfillStage::kPaused
             : stored.FindBackfill(job.id) != nullptr ? BackfillStage::kRunning
                                                      : BackfillStage::kRequested);
  }
  return outcome;
}

absl::Status ControlBackfill(Connector& connector, const BackfillArguments& arguments,
                             const std::string& id) {
  ASSIGN_OR_RETURN(const BackfillOutcome before, ListBackfills(connector, id));
  if (absl::c_none_of(before.backfills, [](const BackfillState& each) {
        return each.stage < BackfillStage::kDone;
      })) {
    return absl::NotFoundError(
        absl::StrCat("there is no unfinished backfill", id.empty() ? "" : " ", id));
  }
  const BackfillRequest request = {
      .action = arguments.action,
      .job = {.id = id, .rows_per_second = arguments.rate.value_or(-1)}};
  return Request(connector, request, [&](const Snapshots& snapshots) {
    return absl::c_all_of(snapshots.jobs, [&](const SnapshotJob& job) {
      return job.kind != SnapshotJob::Kind::kBackfill || (!id.empty() && job.id != id) ||
             (request.action != BackfillAction::kCancel &&
              job.paused == (request.action == BackfillAction::kPause));
    });
  });
}

absl::StatusOr<BackfillProgress> ReadBackfill(Connector& connector, const std::string& id,
                                              SnapshotJob& job) {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(connector.settings, *connector.sink));
  Snapshots snapshots = journal.position.value_or(Position()).snapshots;
  TakeRequests(journal.requests, snapshots);
  const SnapshotJob* found = snapshots.FindBackfill(id);
  if (found == nullptr) return absl::NotFoundError("the position no longer has the backfill " + id);
  job = *found;
  const std::optional<HeldEvent> held = FindHeldEvent(journal);
  return BackfillProgress{.id = id,
                          .goes_on = !job.paused && absl::c_linear_search(snapshots.jobs, job),
                          .rows = job.rows,
                          .estimated_rows = job.estimated_rows,
                          .hold = held ? absl::StrCat("the relay is held at event ",
                                                      AsProse(held->id), ": ", held->cause)
                                       : ""};
}

}  // namespace

absl::StatusOr<SnapshotJob> PlanBackfill(Connector& connector,
                                         const std::vector<std::string>& tables,
                                         const std::string& where, int64_t rows_per_second) {
  ASSIGN_OR_RETURN(const StartupState state, ReadRelayState(connector));
  if (const std::optional<Gap> gap = OpenGap(state)) return gap->ToStatus();
  std::random_device random;
  SnapshotJob job = {.kind = SnapshotJob::Kind::kBackfill,
                     .id = absl::StrFormat("%08x", random()),
                     .rows_per_second = rows_per_second};
  if (!absl::StripAsciiWhitespace(where).empty()) job.choices = {{.sql = where}};
  if (!HasRoomFor(state.position.snapshots, job)) {
    return absl::InvalidArgumentError(
        absl::StrCat(DescribeLackOfRoom(), "; wait for one, or shorten --where"));
  }
  const Inventory& inventory = connector.catalog->inventory();
  for (const std::string& name : tables) {
    ASSIGN_OR_RETURN(const Inventory::Captured* captured, FindTableToBackfill(inventory, name));
    if (absl::c_linear_search(job.tables, captured->table.oid)) continue;
    RETURN_IF_ERROR(TryReading(connector, job, *captured));
    job.tables.push_back(captured->table.oid);
    job.estimated_rows += EstimateRows(inventory, captured->table.oid);
  }
  return job;
}

absl::Status SubmitBackfill(Connector& connector, const SnapshotJob& job) {
  return Request(connector, {.job = job}, [&](const Snapshots& snapshots) {
    return snapshots.FindBackfill(job.id) != nullptr;
  });
}

absl::Status AwaitBackfill(const std::string& id,
                           absl::FunctionRef<absl::StatusOr<BackfillProgress>()> look,
                           absl::Duration interval, const Clock& clock) {
  std::string told;
  do {
    const absl::StatusOr<BackfillProgress> progress = look();
    const Fault fault = Classify(progress.status());
    if (fault == Fault::kStop) break;
    if (fault != Fault::kOutage && fault != Fault::kNoAnswer) RETURN_IF_ERROR(progress.status());
    if (progress.ok() && !progress->goes_on) return absl::OkStatus();
    const std::string obstacle = progress.ok()
                                     ? progress->hold
                                     : absl::StrCat("still waiting: ", progress.status().message());
    if (!obstacle.empty() && std::exchange(told, obstacle) != obstacle) LogWarning(obstacle);
  } while (SleepUnlessStopped(interval, clock));
  return absl::AbortedError(absl::StrCat(
      "the backfill ", id, " goes on in the relay. To end it, run `walpost backfill --cancel --id ",
      id, "`"));
}

absl::StatusOr<SnapshotJob> AwaitBackfill(Connector& connector, const std::string& id) {
  SnapshotJob job;
  const auto look = [&] { return ReadBackfill(connector, id, job); };
  RETURN_IF_ERROR(AwaitBackfill(id, look, kBackfillWatchInterval, connector.clock));
  return job;
}

absl::StatusOr<BackfillOutcome> RunBackfill(Connector& connector,
                                            const BackfillArguments& arguments,
                                            const std::string& id) {
  if (arguments.action != BackfillAction::kStart)
    RETURN_IF_ERROR(ControlBackfill(connector, arguments, id));
  if (arguments.tables.empty()) return ListBackfills(connector, id);
  ASSIGN_OR_RETURN(const SnapshotJob job, PlanBackfill(connector, arguments.tables, arguments.where,
                                                       arguments.rate.value_or(0)));
  if (!arguments.yes) {
    return BackfillOutcome{
        {StateOfJob(job, BackfillStage::kPlanned, connector.catalog->inventory())}};
  }
  RETURN_IF_ERROR(SubmitBackfill(connector, job));
  ASSIGN_OR_RETURN(BackfillOutcome outcome, ListBackfills(connector, job.id));
  if (!arguments.no_wait && outcome.relay_is_running)
    outcome.awaited = {.id = job.id, .goes_on = true};
  return outcome;
}

absl::StatusOr<BackfillOutcome> FollowBackfill(Connector& connector, const std::string& id) {
  SnapshotJob job;
  ASSIGN_OR_RETURN(const BackfillProgress progress, ReadBackfill(connector, id, job));
  if (progress.goes_on) return BackfillOutcome{.awaited = progress};
  BackfillState state = {job.paused ? BackfillStage::kPaused : StageOfEnded(job), job};
  if (!job.TablesLeft().empty()) {
    // Only the database has their names, and a connection may not have lasted through the wait.
    connector.source->Disconnect();
    RETURN_IF_ERROR(ReadRelayState(connector).status());
    state = StateOfJob(job, state.stage, connector.catalog->inventory());
  }
  return BackfillOutcome{
      .backfills = {state}, .failed = state.stage != BackfillStage::kDone, .awaited = progress};
}

}  // namespace walpost

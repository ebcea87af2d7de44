#include "walpost/feed/table_snapshot.h"

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/row_hash.h"
#include "walpost/feed/snapshot_plan.h"

namespace walpost {
namespace {

constexpr int64_t kRowsPerTurn = 512;
constexpr absl::Duration kReadWait = absl::Milliseconds(1);
constexpr absl::Duration kLookAgainAfter = absl::Milliseconds(20);
// A commit is streamed before it is visible, by as long as a synchronous standby takes to confirm.
constexpr absl::Duration kLongestWaitForVisibility = absl::Milliseconds(20);
constexpr absl::Duration kNudgeAfter = absl::Milliseconds(250);
// The stream's records queue behind a snapshot's, so beside it the window is kept this short.
constexpr size_t kMostPendingBytes = 2 << 20;

}  // namespace

TableSnapshot::TableSnapshot(const SnapshotContext& context, StreamPlace& stream,
                             StreamedInserts& streamed, SnapshotJob& job, TableProgress& progress,
                             Rules rules, Hooks hooks)
    : context_(context),
      stream_(stream),
      streamed_(streamed),
      job_(job),
      progress_(progress),
      rules_(std::move(rules)),
      hooks_(std::move(hooks)),
      next_report_(context.clock.Now() + absl::Seconds(1)) {}

absl::StatusOr<TableSnapshot::Pumped> TableSnapshot::Pump() {
  const absl::Time now = context_.clock.Now();
  if (now >= next_turn_) {
    if (absl::Status started = StartChunks(); !started.ok()) return CannotRead(std::move(started));
  }
  if (!scan_) return Pumped::kWaiting;
  const absl::StatusOr<bool> passed = HasStreamPassed();
  if (!passed.ok()) return CannotRead(passed.status());
  if (!*passed || now < next_turn_) {
    if (absl::Status gathered = scan_->Gather(); !gathered.ok())
      return CannotRead(std::move(gathered));
    return Pumped::kWaiting;
  }
  SendWindow& window = context_.session.window;
  if (rules_.awaits_stream && window.ledger().pending_bytes() > kMostPendingBytes) {
    RETURN_IF_ERROR(window.Wait(kReadWait, /*flush=*/true));
    return Pumped::kBusy;
  }
  return SendRows(std::min(kRowsPerTurn, rules_.request.chunk_rows));
}

absl::Status TableSnapshot::Open() {
  const Inventory& inventory = context_.keeper.inventory();
  const Inventory::Captured* captured = inventory.FindCaptured(progress_.oid);
  if (captured == nullptr) return RestartSession();
  rules_.request.from = progress_.scan;
  ASSIGN_OR_RETURN(scan_, context_.database.snapshots().Open(inventory, *captured, rules_.request));
  plan_ = context_.pipeline.Compile(scan_->table());
  return hooks_.opened();
}

absl::Status TableSnapshot::StartChunks() {
  if (!scan_) {
    ASSIGN_OR_RETURN(const bool ready, AreWritersDone());
    if (!ready) return absl::OkStatus();
    RETURN_IF_ERROR(Open());
  }
  while (scan_->can_start_chunk()) {
    ASSIGN_OR_RETURN(const bool visible, IsDeliveredVisible());
    if (!visible) break;
    ASSIGN_OR_RETURN(std::optional<ChunkMoment> started, scan_->StartChunk());
    if (!started) break;
    ChunkMoment& moment = *started;
    if (rules_.is_outbox && rules_.awaits_stream && job_.is_owed()) {
      ASSIGN_OR_RETURN(moment.flushed, context_.database.MarkWal());
    }
    chunks_.push_back(std::move(moment));
  }
  return absl::OkStatus();
}

// Among them may be one whose commit an earlier session has delivered. And what one has written
// before its table joined the publication is not in the stream, so the snapshot must see it. A lock
// that conflicts with theirs would do the same, but would make new writers queue behind it.
absl::StatusOr<bool> TableSnapshot::AreWritersDone() {
  if (!rules_.awaits_writers) return true;
  SnapshotReader& reader = context_.database.snapshots();
  if (!writers_) {
    ASSIGN_OR_RETURN(
        writers_, reader.FindWriters(WithPartitions(context_.keeper.inventory(), {progress_.oid})));
  }
  if (writers_->empty()) return true;
  ASSIGN_OR_RETURN(const XidSnapshot now, reader.Now());
  const auto has_ended = [&](uint32_t xid) { return now.Sees(xid); };
  std::erase_if(*writers_, has_ended);
  std::erase_if(delivered_, has_ended);
  if (writers_->empty()) return true;
  next_turn_ = context_.clock.Now() + kLookAgainAfter;
  if (next_turn_ >= next_report_) {
    LogInfo("the snapshot is waiting for the open transaction ", writers_->front(), " to end");
    next_report_ = next_turn_ + absl::Minutes(1);
  }
  return false;
}

// The stream waits meanwhile, or on a busy table some commit would always be on its way.
absl::StatusOr<bool> TableSnapshot::IsDeliveredVisible() {
  const Clock& clock = context_.clock;
  for (const absl::Time until = clock.Now() + kLongestWaitForVisibility; !delivered_.empty();) {
    ASSIGN_OR_RETURN(const XidSnapshot now, context_.database.snapshots().Now());
    std::erase_if(delivered_, [&](uint32_t xid) { return now.Sees(xid); });
    if (delivered_.empty()) break;
    if (clock.Now() >= until) {
      next_turn_ = clock.Now() + 10 * kLongestWaitForVisibility;
      return false;
    }
    clock.Sleep(kReadWait);
  }
  return true;
}

// The WAL may be flushed to the middle of a record. On a quiet server the stream then stops short
// of that point until something else is committed.
absl::StatusOr<bool> TableSnapshot::HasStreamPassed() {
  const Lsn passed = stream_.passed();
  if (!rules_.awaits_stream || chunks_.empty() || passed >= chunks_.front().flushed) {
    next_nudge_ = absl::InfiniteFuture();
    return true;
  }
  const absl::Time now = context_.clock.Now();
  if (std::exchange(passed_at_last_turn_, passed) != passed ||
      next_nudge_ == absl::InfiniteFuture())
    next_nudge_ = now + kNudgeAfter;
  if (now >= next_nudge_) {
    next_nudge_ = now + absl::Seconds(5);
    RETURN_IF_ERROR(context_.database.MarkWal().status());
  }
  return false;
}

absl::StatusOr<TableSnapshot::Pumped> TableSnapshot::BeforeChange(uint32_t xid,
                                                                  absl::Duration patience) {
  if (rules_.is_outbox) return Pumped::kBusy;
  if (delivered_.empty() || delivered_.back() != xid) delivered_.push_back(xid);
  const absl::Time deadline = context_.clock.Now() + patience;
  while (!chunks_.empty() && !chunks_.front().snapshot.Sees(xid)) {
    if (context_.clock.Now() >= deadline) return Pumped::kWaiting;
    RETURN_IF_ERROR(context_.session.window.Interruption());
    ASSIGN_OR_RETURN(const Pumped pumped, SendRows(kRowsPerTurn));
    if (pumped == Pumped::kCannotRead) return pumped;
    RETURN_IF_ERROR(stream_.Tick());
  }
  return Pumped::kBusy;
}

bool TableSnapshot::Excludes(uint32_t xid) const {
  return !rules_.sets_boundary || !progress_.boundary.empty() ||
         (!chunks_.empty() && !chunks_.front().snapshot.Sees(xid));
}

// Never goes past the end of a chunk, since the next may have to wait.
absl::StatusOr<TableSnapshot::Pumped> TableSnapshot::SendRows(int64_t most_rows) {
  provenance_ = job_.is_incremental()
                    ? Provenance{.lsn = std::max(stream_.provenance().lsn, stream_.passed()),
                                 .previous_commit = stream_.provenance().previous_commit}
                    : Provenance{.lsn = job_.since, .commit_time_us = job_.start_us};
  if (job_.kind == SnapshotJob::Kind::kBlocking)
    provenance_.previous_commit = stream_.provenance().previous_commit;
  provenance_.now_us = context_.clock.WallTimeUs();
  if (!chunks_.empty() && !job_.is_incremental()) provenance_.xid = chunks_.front().snapshot.xmax;
  const int64_t rows_before = progress_.rows;
  TableScan::Next next = TableScan::Next::kRow;
  for (int64_t rows = 0; rows < most_rows && next == TableScan::Next::kRow; ++rows) {
    const absl::StatusOr<TableScan::Next> read =
        scan_->Read(rows == 0 ? kReadWait : absl::ZeroDuration());
    if (!read.ok()) return CannotRead(read.status());
    next = *read;
    if (next == TableScan::Next::kRow) RETURN_IF_ERROR(SendRow());
  }
  if (job_.rows_per_second > 0) {
    next_turn_ = std::max(next_turn_, context_.clock.Now() - kLookAgainAfter) +
                 absl::Seconds(progress_.rows - rows_before) / job_.rows_per_second;
  }
  if (next == TableScan::Next::kTableEnd) return Pumped::kDone;
  if (next == TableScan::Next::kChunkEnd) {
    chunks_.pop_front();
    Save();
  }
  return Pumped::kBusy;
}

absl::Status TableSnapshot::SendRow() {
  const Table& table = scan_->table();
  const std::span<const Cell> row = scan_->row();
  if (rules_.sets_boundary && progress_.boundary.empty())
    progress_.boundary = chunks_.front().snapshot.ToString();
  if (!rules_.skips_streamed || !streamed_.Take(table, row, scan_->row_xmin())) {
    provenance_.snapshot = MarkOfRow();
    const Change change = {.operation = Operation::kRead, .after = row};
    RETURN_IF_ERROR(context_.session.dispatcher.Deliver(
        {Event::Kind::kChange, RefOfRow(table, row), &provenance_, &table, plan_.get(), &change}));
    if (rules_.notes_sent_before) streamed_.NoteSentBefore(*rules_.notes_sent_before, table, row);
    ++progress_.rows;
    ++job_.rows;
  }
  scan_->RowIsDone();
  if (rules_.rows_per_report == 0 || progress_.rows % rules_.rows_per_report != 0) [[likely]] {
    return absl::OkStatus();
  }
  Save();
  return hooks_.chunk_sent();
}

SnapshotMark TableSnapshot::MarkOfRow() const {
  if (job_.is_incremental()) return SnapshotMark::kIncremental;
  const bool ends_table = scan_->row_is_last();
  if (ends_table && !hooks_.later_tables_have_rows()) return SnapshotMark::kLast;
  if (job_.rows == 0 && std::ssize(job_.tables) + 1 == job_.table_count)
    return SnapshotMark::kFirst;
  if (ends_table) return SnapshotMark::kLastInTable;
  return progress_.rows == 0 ? SnapshotMark::kFirstInTable : SnapshotMark::kMiddle;
}

TableSnapshot::Pumped TableSnapshot::CannotRead(absl::Status error) {
  read_error_ = std::move(error);
  return Pumped::kCannotRead;
}

void TableSnapshot::Suspend() {
  if (scan_) scan_->Suspend();
}

void TableSnapshot::Save() {
  if (scan_) progress_.scan = scan_->position();
}

}  // namespace walpost

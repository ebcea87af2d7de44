#include "walpost/postgres/postgres_stream.h"

#include <algorithm>
#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/postgres/postgres_slot.h"
#include "walpost/postgres/slot_reservation.h"

namespace walpost {
namespace {

// The lock ends with its transaction, which the server ends if the relay freezes.
constexpr char kBeginReservation[] = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'";

constexpr char kSlotIsPastQuery[] =
    "SELECT FROM pg_replication_slots WHERE slot_name = $1 AND confirmed_flush_lsn > $2";

// The server's timeouts do not notice a relay that is frozen at the end of a Unix socket.
constexpr char kEndOldRanges[] = R"sql(
  SELECT pg_terminate_backend(pid) FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
  WHERE temporary AND starts_with(slot_name, $1) AND usename = session_user)sql";

// A commit that is sent sooner than this is part of no backlog, so the server is not even asked.
constexpr absl::Duration kLeastDelay = absl::Milliseconds(250);
constexpr absl::Duration kAskAgainAfter = absl::Milliseconds(500);
constexpr absl::Duration kPauseAfterVainPass = absl::Minutes(1);
constexpr absl::Duration kLongestExit = absl::Seconds(5);

// Earlier minor versions could move the slot's catalog_xmin too far.
bool AdvancesSafely(int version) {
  const int major = version / 10000;
  return version % 10000 >= (major == 14   ? 18
                             : major == 15 ? 13
                             : major == 16 ? 9
                             : major == 17 ? 5
                                           : 0);
}

}  // namespace

absl::Status PostgresStream::Start() {
  acknowledged_ = {};
  RETURN_IF_ERROR(WhileSlotIsReserved([&] {
    Finish();
    return Open(Lsn{});
  }));
  primary_.Query(kEndOldRanges, {BulkRange::SlotPrefix(settings_)}).IgnoreError();
  return absl::OkStatus();
}

absl::Status PostgresStream::WhileSlotIsReserved(absl::FunctionRef<absl::Status()> action) {
  RETURN_IF_ERROR(primary_.Query(kBeginReservation).status());
  absl::Status status = primary_.Query(ReserveSlotSql(settings_.slot_name)).status();
  if (status.ok()) status = action();
  status.Update(primary_.Query("ROLLBACK").status());
  return status;
}

absl::Status PostgresStream::Open(Lsn from) {
  sampled_from_ = {};
  ASSIGN_OR_RETURN(Connection connection, primary_.TakeReplication());
  if (settings_.slot_failover && connection.server_version() >= kFailoverSlotsSince) {
    ASSIGN_OR_RETURN(
        const Rows without,
        primary_.Query("SELECT FROM pg_replication_slots WHERE slot_name = $1 AND NOT failover",
                       {settings_.slot_name}));
    const std::string alter = absl::StrCat(
        "ALTER_REPLICATION_SLOT ", QuoteIdentifier(settings_.slot_name), " (FAILOVER true)");
    if (!without.empty()) RETURN_IF_ERROR(connection.Query(alter).status());
  }
  ASSIGN_OR_RETURN(open_, ReplicationStream::Start(std::move(connection), settings_, clock_, from));
  return absl::OkStatus();
}

void PostgresStream::Finish() {
  bulk_.reset();
  if (open_) open_->Finish().IgnoreError();
  open_.reset();
}

void PostgresStream::Close() {
  bulk_.reset();
  open_.reset();
}

absl::Status PostgresStream::Check() {
  if (bulk_) bulk_->EndIfUnread();
  // A server that shuts down ends the SQL connection first, and waits for the stream only
  // afterwards.
  ASSIGN_OR_RETURN(
      const Rows rows,
      primary_.Query("SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1",
                     {settings_.slot_name}));
  if (open_ && !rows.empty() && rows.Integer(0, "active_pid") == open_->server_pid())
    return absl::OkStatus();
  // The server's reason comes after the frames that are unread. It matters if the slot cannot be
  // read on, since every new stream would then end in the same way.
  const absl::Status cause = open_ ? open_->Finish() : absl::OkStatus();
  open_.reset();
  return cause.ok() ? Outage("PostgreSQL has ended the stream") : cause;
}

absl::StatusOr<std::optional<absl::string_view>> PostgresStream::NextFrame() {
  if (!open_) return Outage("not connected to PostgreSQL");
  if (bulk_) {
    const std::optional<absl::string_view> frame = bulk_->NextFrame();
    if (!frame && bulk_->is_over()) RETURN_IF_ERROR(LeaveBulk());
    return frame;
  }
  ASSIGN_OR_RETURN(const bool arrived, open_->Take(frame_));
  if (!arrived) return std::nullopt;
  ++sampled_frames_;
  if (const std::optional<pgoutput::CommitFrame> commit = pgoutput::AsCommitFrame(frame_.view()))
    ConsiderBulk(*commit);
  return frame_.view();
}

void PostgresStream::ConsiderBulk(const pgoutput::CommitFrame& commit) {
  const uint64_t backlog_bytes = settings_.bulk_backlog_bytes;
  const Yield sample = {commit.end_lsn.value - sampled_from_.value, sampled_frames_};
  if (backlog_bytes == 0 || sample.wal_bytes < BulkPlan::SampleBytes(backlog_bytes)) return;
  sampled_from_ = commit.end_lsn;
  sampled_frames_ = 0;
  if (absl::Microseconds(commit.send_time - commit.commit_time) <
          BulkPlan::Scaled(kLeastDelay, backlog_bytes) ||
      !BulkPlan::IsDense(sample) || clock_.Now() < next_bulk_) {
    return;
  }
  bulk_ = std::make_unique<BulkPass>(settings_, clock_, primary_, commit);
  bulk_->Start();
  if (bulk_->is_over()) return;
  LogInfo("reading a backlog of ", FormatSize(static_cast<double>(bulk_->backlog_bytes())),
          " in bulk, from ", commit.end_lsn.ToString());
}

absl::Status PostgresStream::LeaveBulk() {
  const std::unique_ptr<BulkPass> pass = std::move(bulk_);
  if (Classify(pass->failure()) == Fault::kStop) return pass->failure();
  if (!pass->failure().ok()) {
    // An outage says nothing against bulk reading, and leaves a backlog that calls for it.
    RETURN_IF_ERROR(Check());
    LogInfo("streaming the backlog, since it cannot be read in bulk: ",
            WithoutData(pass->failure()).message());
  }
  const bool in_vain = pass->was_futile() || !pass->failure().ok();
  next_bulk_ = clock_.Now() + BulkPlan::Scaled(in_vain ? kPauseAfterVainPass : kAskAgainAfter,
                                               settings_.bulk_backlog_bytes);
  // Only a new session can go on from within a transaction.
  if (pass->in_transaction()) return RestartSession();
  if (!pass->has_given_frames()) return absl::OkStatus();
  LogInfo("returning to the stream at ", pass->passed().ToString());
  return WhileSlotIsReserved([&] { return Reopen(pass->passed()); });
}

// A WAL sender reads from the slot's restart_lsn, which has stood still during the pass. This moves
// that on at a quarter of the cost. If it takes too long, a new session does without.
absl::Status PostgresStream::AdvanceToAcknowledged() {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  if (!AdvancesSafely(sql->server_version())) return absl::OkStatus();
  const absl::Status advanced =
      sql
          ->Query(absl::StrCat(
              "SELECT pg_replication_slot_advance(slot_name, greatest(confirmed_flush_lsn, '",
              acknowledged_.ToString(), "')) FROM pg_replication_slots WHERE slot_name = ",
              QuoteLiteral(settings_.slot_name)))
          .status();
  // The next session says what has become of the slot.
  return Classify(advanced) == Fault::kStop ? advanced : Reclassify(advanced, Fault::kOutage);
}

absl::Status PostgresStream::Reopen(Lsn from) {
  // If the slot was taken from us during the pass, it is not ours to take back.
  RETURN_IF_ERROR(Check());
  const std::string sender = absl::StrCat(open_->server_pid());
  Close();
  for (const absl::Time deadline = clock_.Now() + kLongestExit;;
       clock_.Sleep(absl::Milliseconds(2))) {
    ASSIGN_OR_RETURN(
        const Rows alive,
        primary_.Query("SELECT FROM pg_stat_get_wal_senders() WHERE pid = $1", {sender}));
    if (alive.empty()) break;
    if (clock_.Now() > deadline) return Outage("the WAL sender does not let go of the slot");
  }
  RETURN_IF_ERROR(AdvanceToAcknowledged());
  RETURN_IF_ERROR(Open(from));
  RETURN_IF_ERROR(Check());
  // Only walpost heeds the reservation. If someone else has moved the slot on or made it anew, the
  // server starts from there without a word. The next session names the gap.
  const Lsn read = std::max(from, acknowledged_);
  ASSIGN_OR_RETURN(const Rows passed,
                   primary_.Query(kSlotIsPastQuery, {settings_.slot_name, read.ToString()}));
  if (!passed.empty()) return Outage("the slot was moved while it was free for a moment");
  open_->Acknowledge(acknowledged_);
  return absl::OkStatus();
}

absl::StatusOr<bool> PostgresStream::Receive(absl::Duration timeout, bool coalesce) {
  if (!open_) return Outage("not connected to PostgreSQL");
  if (bulk_) return bulk_->Receive(timeout);
  return open_->Receive(timeout, coalesce);
}

bool PostgresStream::ReportsDecoding() { return open_ && open_->consistent_point().is_reported(); }

std::optional<Lsn> PostgresStream::DecodableFrom() {
  return open_ ? open_->consistent_point().get() : std::nullopt;
}

void PostgresStream::Acknowledge(Lsn lsn) {
  acknowledged_ = lsn;
  if (open_) open_->Acknowledge(lsn);
}

void PostgresStream::Reply(Lsn received) {
  if (open_) open_->Reply(received);
}

}  // namespace walpost

#include "walpost/postgres/bulk_pass.h"

#include <poll.h>

#include <array>
#include <mutex>
#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// WAL that is flushed to the end of a page may stop within a record, for whose rest the server
// would wait.
//
// A WAL sender can be told to hold changes back until the standbys have them, which does not apply
// to a temporary copy of its slot. The ranges then stop at the last of the physical slots.
constexpr char kRoomQuery[] = R"sql(
  SELECT source.confirmed_flush_lsn AS confirmed, source.restart_lsn AS restart, own.safe_wal_size,
    least(flushed - CASE WHEN (flushed - '0/0') % 8192 = 0 THEN 65536 ELSE 0 END,
      CASE WHEN concat(current_setting('synchronized_standby_slots', true),
                       current_setting('pg_failover_slots.standby_slot_names', true)) <> ''
        THEN (SELECT coalesce(min(coalesce(restart_lsn, '0/0')), '0/0') FROM pg_replication_slots
              WHERE slot_type = 'physical') END) AS sendable,
    current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots)
      AS free_slots
  FROM pg_replication_slots AS source, pg_replication_slots AS own,
       pg_current_wal_flush_lsn() AS flushed
  WHERE source.slot_name = $1 AND own.slot_name = $2 AND NOT own.temporary)sql";

// libpq reads little at a time, and the relay does its timed work whenever the frames run out.
constexpr size_t kBytesBetweenReceives = 128 << 10;
constexpr absl::Duration kLongestUnread = absl::Seconds(10);
// The rows of a decoded range lie ready, so only a dead connection pauses for this long.
constexpr absl::Duration kLongestPauseInRange = absl::Seconds(15);

}  // namespace

BulkPass::BulkPass(const DatabaseSettings& settings, const Clock& clock, Primary& primary,
                   const pgoutput::CommitFrame& after)
    : settings_(settings),
      clock_(clock),
      primary_(primary),
      plan_(settings.bulk_backlog_bytes, clock.Now()),
      began_(clock.Now()),
      send_time_at_start_(after.send_time),
      send_time_(after.send_time),
      last_read_(began_),
      passed_(after.end_lsn),
      range_start_(after.end_lsn) {}

absl::Status BulkPass::StartRange(const std::string& source_slot) {
  // Connectors that start together must not all count on the same free slots.
  static std::mutex counting;
  const std::unique_lock lock(counting, std::try_to_lock);
  if (!lock && ranges_.empty()) return absl::OkStatus();
  all_started_ = true;
  ASSIGN_OR_RETURN(const Rows rows, primary_.Query(kRoomQuery, {source_slot, settings_.slot_name}));
  if (rows.empty()) return absl::OkStatus();
  const Lsn confirmed = rows.Position(0, "confirmed");
  BulkRoom room = {.from = ranges_.empty() ? passed_ : confirmed,
                   .restart = rows.Position(0, "restart"),
                   .limit = rows.Position(0, "sendable"),
                   .free_slots = rows.Integer(0, "free_slots")};
  if (!rows.IsNull(0, "safe_wal_size")) room.safe_wal_bytes = rows.Integer(0, "safe_wal_size");
  const std::optional<Lsn> end = plan_.NextEnd(room, clock_.Now());
  if (!end) return absl::OkStatus();
  if (ranges_.empty()) backlog_bytes_ = room.limit.value - room.from.value;
  ASSIGN_OR_RETURN(const Connection* sql, primary_.Sql());
  ASSIGN_OR_RETURN(std::unique_ptr<BulkRange> range,
                   BulkRange::Start(*sql, settings_, source_slot, room.from, *end));
  ranges_.push_back(std::move(range));
  all_started_ = false;
  return absl::OkStatus();
}

// A decoded range has left its slot where the next must start, so that one gets a copy of it.
absl::Status BulkPass::Advance() {
  if (!front_is_decoded_) {
    ASSIGN_OR_RETURN(front_is_decoded_, ranges_.front()->IsDecoded());
  }
  // The range in hand is good whatever becomes of the next.
  if (ranges_.size() > 1) {
    failure_.Update(ranges_.back()->IsDecoded().status());
    if (!failure_.ok()) ranges_.pop_back();
  } else if (front_is_decoded_ && !all_started_ && failure_.ok()) {
    failure_.Update(StartRange(ranges_.front()->slot()));
  }
  return absl::OkStatus();
}

std::optional<absl::string_view> BulkPass::NextFrame() {
  if (!front_is_decoded_ || is_over()) return std::nullopt;
  const absl::StatusOr<std::optional<absl::string_view>> frame = Take();
  if (frame.ok()) [[likely]] {
    has_given_frames_ |= frame->has_value();
    return *frame;
  }
  Fail(frame.status());
  return std::nullopt;
}

absl::StatusOr<std::optional<absl::string_view>> BulkPass::Take() {
  BulkRange& range = *ranges_.front();
  absl::string_view frame;
  ASSIGN_OR_RETURN(Connection::Copy copy, range.Take(send_time_, data_, frame));
  if (copy == Connection::Copy::kPending && bytes_since_receive_ < kBytesBetweenReceives) {
    RETURN_IF_ERROR(range.Consume());
    ASSIGN_OR_RETURN(copy, range.Take(send_time_, data_, frame));
  }
  if (copy == Connection::Copy::kPending) return std::nullopt;
  if (copy == Connection::Copy::kEnded) return EndRange();
  Note(frame);
  return frame;
}

void BulkPass::Note(absl::string_view frame) {
  bytes_since_receive_ += frame.size();
  ++yield_.messages;
  const char tag = pgoutput::MessageTag(frame);
  if (tag == 'R') ++yield_.relations;
  if (tag == 'B') in_transaction_ = true;
  if (tag != 'C') return;
  if (const std::optional<pgoutput::CommitFrame> commit = pgoutput::AsCommitFrame(frame)) {
    in_transaction_ = false;
    passed_ = commit->end_lsn;
  }
}

absl::StatusOr<std::optional<absl::string_view>> BulkPass::EndRange() {
  ASSIGN_OR_RETURN(passed_, ranges_.front()->Finish());
  ranges_.pop_front();
  front_is_decoded_ = false;
  yield_.wal_bytes = passed_.value - std::exchange(range_start_, passed_).value;
  plan_.RangeWasRead(std::exchange(yield_, {}));
  keepalive_ = pgoutput::EncodeKeepalive(passed_, send_time_);
  return keepalive_;
}

bool BulkPass::Receive(absl::Duration timeout) {
  last_read_ = clock_.Now();
  send_time_ = send_time_at_start_ + absl::ToInt64Microseconds(last_read_ - began_);
  bytes_since_receive_ = 0;
  if (is_over()) return true;
  pollfd socket = {ranges_.front()->socket(), POLLIN, 0};
  const bool readable = poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) > 0;
  const bool was_decoded = front_is_decoded_;
  silence_ = was_decoded && !readable ? silence_ + timeout : absl::ZeroDuration();
  Fail(silence_ > kLongestPauseInRange ? Outage("the connection of a range has gone silent")
                                       : Advance());
  return is_over() || (front_is_decoded_ && (readable || !was_decoded));
}

void BulkPass::EndIfUnread() {
  if (!is_over() && clock_.Now() > last_read_ + kLongestUnread) ranges_.clear();
}

void BulkPass::Fail(const absl::Status& status) {
  if (status.ok()) return;
  failure_.Update(status);
  ranges_.clear();
}

}  // namespace walpost

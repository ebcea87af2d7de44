#include "walpost/relay/courier.h"

#include <algorithm>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/position/continuity.h"
#include "walpost/relay/survey.h"

namespace walpost {
namespace {

// What librdkafka spends on a record and on each of its headers, beside their bytes.
constexpr size_t kRecordOverheadBytes = 256;
constexpr size_t kHeaderOverheadBytes = 48;

// How often the position is stored. A crash repeats at most this much under at-least-once.
constexpr absl::Duration kBusyInterval = absl::Milliseconds(250);
constexpr absl::Duration kIdleInterval = absl::Seconds(1);
// Under exactly-once consumers wait for the commit, so it comes sooner when there is time for it.
constexpr absl::Duration kCaughtUpCommitInterval = absl::Milliseconds(20);

constexpr absl::Duration kPollInterval = absl::Milliseconds(50);
constexpr absl::Duration kHurryFor = absl::Milliseconds(10);
constexpr absl::Duration kStreamCheckInterval = absl::Seconds(2);
constexpr absl::Duration kStopTimeout = absl::Seconds(10);
// With nothing to send, the position is stored again, or brokers that are gone would go unnoticed.
constexpr absl::Duration kProbeInterval = absl::Seconds(15);
constexpr absl::Duration kFirstStallReport = absl::Seconds(5);
// A new producer starts from the bootstrap list again, which finds brokers that have all moved.
constexpr absl::Duration kLongestStall = absl::Minutes(5);

}  // namespace

absl::Status Courier::Admit(const EncodedRecord& record) {
  const absl::Status status = parts_.sink.Admit(record);
  if (status.ok()) [[likely]] {
    return status;
  }
  if (!absl::IsDeadlineExceeded(status)) return IsVerdict(status) ? status : Fail(status);
  return Retry([&] { return parts_.sink.Admit(record); });
}

absl::Status Courier::Retry(absl::FunctionRef<absl::Status()> call) {
  while (true) {
    const absl::Status status = call();
    if (status.ok() || IsVerdict(status)) {
      confirmed_since_watch_ = true;
      return status;
    }
    if (!absl::IsDeadlineExceeded(status)) return Fail(status);
    parts_.connector_status.CountRetry();
    RETURN_IF_ERROR(WatchSink(/*waiting=*/true));
  }
}

absl::Status Courier::Send(const EncodedRecord& record, EventRef event) {
  const size_t size_bytes =
      WireBytes(record) + kRecordOverheadBytes + kHeaderOverheadBytes * record.headers.size();
  while (!ledger_.empty() && ledger_.pending_bytes() + size_bytes > kBudgetBytes) {
    RETURN_IF_ERROR(Wait(kPollInterval, /*flush=*/size_bytes > kBudgetBytes / 8));
  }
  while (true) {
    const absl::StatusOr<bool> taken = parts_.sink.Offer(record, ledger_.next_ticket());
    if (!taken.ok()) return Fail(taken.status());
    if (*taken) break;
    RETURN_IF_ERROR(Wait(absl::Milliseconds(2), /*flush=*/true));
  }
  if (event.commit_lsn || event > EventRef::DeadLetter()) {
    parts_.connector_status.event_metrics.Sent(
        ledger_.next_ticket(), record.topic,
        record.key.value_or("").size() + record.value.value_or("").size());
  }
  ledger_.Issue(size_bytes, event);
  uncommitted_ = parts_.settings.exactly_once;
  if (event != EventRef{}) sent_since_mark_ = sent_since_hurry_ = true;
  return absl::OkStatus();
}

absl::Status Courier::Drain() {
  while (!ledger_.empty()) RETURN_IF_ERROR(Wait(kPollInterval, /*flush=*/true));
  return failure_;
}

absl::StatusOr<bool> Courier::Hurry() {
  if (ledger_.empty()) return false;
  const absl::Time now = parts_.clock.Now();
  if (std::exchange(sent_since_hurry_, false)) hurry_until_ = now + kHurryFor;
  if (now >= hurry_until_) return false;
  RETURN_IF_ERROR(Wait(absl::Milliseconds(1), /*flush=*/true));
  return true;
}

absl::Status Courier::Wait(absl::Duration timeout, bool flush) {
  RETURN_IF_ERROR(failure_);
  report_time_us_ = 0;
  RETURN_IF_ERROR(Fail(parts_.sink.Poll(timeout, flush)));
  return WatchSink(/*waiting=*/!ledger_.empty());
}

absl::Status Courier::WatchSink(bool waiting) {
  const absl::Time now = parts_.clock.Now();
  if (watching_ && now >= next_stream_check_) {
    // While Kafka stalls nothing reads the stream, and a server that shuts down would wait for us.
    next_stream_check_ = now + kStreamCheckInterval;
    const absl::Status status = check_source_ ? check_source_() : CheckStream(parts_, stored_);
    if (!status.ok()) LoseSource(status).IgnoreError();
  }
  if (parts_.clock.stop_requested()) {
    stop_deadline_ = std::min(stop_deadline_, now + kStopTimeout);
    if (now >= stop_deadline_) {
      LogWarning(
          "stopping before Kafka has confirmed everything; the next run sends the rest again");
      return Fail(absl::CancelledError("stop requested"));
    }
  }
  if (std::exchange(confirmed_since_watch_, false) || !waiting) {
    if (stall_reported_ > absl::ZeroDuration()) {
      LogInfo("Kafka confirms again");
      parts_.connector_status.EndStall();
    }
    stall_reported_ = absl::ZeroDuration();
    stalled_since_ = absl::InfiniteFuture();
    return absl::OkStatus();
  }
  stalled_since_ = std::min(stalled_since_, now);
  const absl::Duration stall = absl::Trunc(now - stalled_since_, absl::Seconds(1));
  if (stall < std::max(kFirstStallReport, 2 * stall_reported_) && stall < kLongestStall)
    return absl::OkStatus();
  stall_reported_ = stall;
  const std::string trouble = parts_.sink.Trouble();
  const std::string report =
      absl::StrCat("Kafka has confirmed nothing for ", absl::FormatDuration(stall),
                   "; the database keeps the events", trouble.empty() ? "" : ": ", trouble);
  if (stall >= kLongestStall) return Fail(absl::UnavailableError(report));
  LogWarning(report);
  parts_.connector_status.Stall(report);
  return absl::OkStatus();
}

absl::Status Courier::WatchPublication() {
  if (!watching_) return absl::OkStatus();
  next_publication_check_ = parts_.clock.Now() + kStreamCheckInterval;
  const absl::StatusOr<Publication> publication =
      parts_.source.ReadPublication(/*may_be_cached=*/true);
  if (!publication.ok()) {
    // The position keeps the old list of tables, so the next session makes this check instead.
    LoseSource(publication.status()).IgnoreError();
    return absl::OkStatus();
  }
  if (const std::optional<Gap> gap = FindPublicationGap(stored_, *publication))
    return Fail(gap->ToStatus());
  const std::vector<PublishedTable>& known = stored_.publication.tables;
  for (const CapturedTable& table : publication->tables) {
    const bool is_known =
        std::binary_search(known.begin(), known.end(), PublishedTable{table.name},
                           [](const auto& a, const auto& b) { return a.name < b.name; });
    if (!is_known && (table.published || table.addable)) {
      restart_ = absl::AbortedError(absl::StrCat("the table ", table.name, " is new"));
    }
  }
  return absl::OkStatus();
}

absl::Status Courier::Tick(const Progress& progress, bool caught_up) {
  RETURN_IF_ERROR(Wait(absl::ZeroDuration()));
  const absl::Time now = parts_.clock.Now();
  const bool exactly_once = parts_.settings.exactly_once;
  const absl::Duration interval = !sent_since_mark_           ? kIdleInterval
                                  : exactly_once && caught_up ? kCaughtUpCommitInterval
                                                              : kBusyInterval;
  if (now >= last_mark_ + interval && (sent_since_mark_ || progress.cursor() != stored_.cursor)) {
    if (exactly_once) return Checkpoint(progress);
    ledger_.Mark(progress.cursor());
    last_mark_ = now;
    sent_since_mark_ = false;
  }
  const std::optional<Cursor>& safe = ledger_.safe_cursor();
  if (safe && *safe != stored_.cursor && !storing_) {
    RETURN_IF_ERROR(BeginStore(WithCursor(*safe)));
  } else if (idle() && now >= next_probe_) {
    RETURN_IF_ERROR(Store(Position(stored_)));
  } else if (now >= next_publication_check_) {
    RETURN_IF_ERROR(WatchPublication());
  }
  Acknowledge(progress);
  return absl::OkStatus();
}

absl::Status Courier::Checkpoint(const Progress& progress) {
  ledger_.Mark(progress.cursor());
  RETURN_IF_ERROR(Drain());
  if (uncommitted_ || *ledger_.safe_cursor() != stored_.cursor) {
    RETURN_IF_ERROR(Store(WithCursor(*ledger_.safe_cursor())));
  }
  last_mark_ = parts_.clock.Now();
  sent_since_mark_ = false;
  Acknowledge(progress);
  return absl::OkStatus();
}

absl::Status Courier::Store(const Position& position) {
  // Even inside a transaction the position goes last: if the transaction is ever torn, events are
  // then repeated, not lost.
  RETURN_IF_ERROR(Drain());
  RETURN_IF_ERROR(BeginStore(position));
  RETURN_IF_ERROR(Drain());
  if (!uncommitted_) return absl::OkStatus();
  RETURN_IF_ERROR(Fail(Retry([&] { return parts_.sink.Commit(); })));
  uncommitted_ = false;
  stored_ = position;
  return absl::OkStatus();
}

absl::Status Courier::BeginStore(const Position& position) {
  // A table outside the publication leaves no trace in the stream, so look before moving past it.
  RETURN_IF_ERROR(WatchPublication());
  next_probe_ = parts_.clock.Now() + kProbeInterval;
  const JournalEntry entry = PositionEntry(position);
  const EncodedRecord record = {.topic = parts_.settings.kafka.position_topic,
                                .partition = 0,
                                .key = entry.key,
                                .value = entry.value};
  RETURN_IF_ERROR(Fail(Annotate(Admit(record), "cannot store the position")));
  RETURN_IF_ERROR(Send(record, EventRef{}));
  if (!uncommitted_)
    storing_ = {Ticket{static_cast<uint64_t>(ledger_.next_ticket()) - 1}, position};
  return absl::OkStatus();
}

void Courier::Resume(const Position& position) {
  stored_ = position;
  next_probe_ = parts_.clock.Now() + kProbeInterval;
}

Position Courier::WithCursor(const Cursor& cursor) const {
  Position position = stored_;
  position.cursor = cursor;
  return position;
}

void Courier::Acknowledge(const Progress& progress) {
  const Lsn lsn = std::min(stored_.cursor.lsn, progress.checked_through());
  if (!watching_ || lsn <= acknowledged_) return;
  parts_.source.Acknowledge(lsn);
  parts_.connector_status.event_metrics.Acknowledged(lsn);
  acknowledged_ = lsn;
}

absl::Status Courier::Interruption() const {
  RETURN_IF_ERROR(failure_);
  if (parts_.clock.stop_requested()) return absl::CancelledError("stop requested");
  return source_failure_.ok() ? restart_ : source_failure_;
}

absl::Status Courier::LoseSource(const absl::Status& cause) {
  source_failure_.Update(cause);
  watching_ = false;
  parts_.source.Disconnect();
  return source_failure_;
}

absl::Status Courier::Fail(const absl::Status& status) {
  if (status.ok()) return status;
  // A verdict on one of walpost's own records must not pass for a verdict on an event.
  failure_.Update(IsVerdict(status) ? absl::UnavailableError(status.message()) : status);
  return failure_;
}

void Courier::Confirmed(Ticket ticket) {
  ledger_.Confirm(ticket);
  if (report_time_us_ == 0) report_time_us_ = parts_.clock.WallTimeUs();
  parts_.connector_status.event_metrics.Confirmed(ticket, report_time_us_);
  confirmed_since_watch_ = true;
  if (storing_ && storing_->ticket == ticket) [[unlikely]] {
    stored_ = std::move(storing_->position);
    storing_.reset();
  }
}

void Courier::Refused(Ticket ticket, const absl::Status& verdict) {
  refusals_.push_back({ledger_.EventOf(ticket), verdict});
}

}  // namespace walpost

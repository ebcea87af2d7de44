#include "walpost/engine/send_window.h"

#include <algorithm>
#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// What librdkafka spends on a record and on each of its headers, beside their bytes.
constexpr size_t kRecordOverheadBytes = 256;
constexpr size_t kHeaderOverheadBytes = 48;
constexpr size_t kLargeRecordBytes = 2048;

constexpr absl::Duration kShortFlush = absl::Milliseconds(1);
constexpr absl::Duration kPollInterval = absl::Milliseconds(50);
// While it flushes, the feed is not read, so a slow broker gets only this much of its time.
constexpr absl::Duration kFlushFor = absl::Milliseconds(10);
// Records that the sink holds back leave only when it is polled, so that goes on for as long as a
// healthy broker may take to confirm those ahead of them.
constexpr absl::Duration kReleaseFor = absl::Milliseconds(500);
// While Kafka stalls nothing reads the stream, and a database that shuts down would wait for us.
constexpr absl::Duration kMaintenanceInterval = absl::Seconds(2);
constexpr absl::Duration kStopTimeout = absl::Seconds(10);

}  // namespace

SendWindow::~SendWindow() {
  sink_.Close();
  status_.event_metrics.Abandon();
}

absl::Status SendWindow::Open(Transactions transactions) {
  transactions_ = transactions;
  return sink_.Open(this, transactions);
}

absl::StatusOr<Admission> SendWindow::Admit(const EncodedRecord& record) {
  absl::StatusOr<Admission> admission = sink_.Admit(record);
  if (admission.ok() || HoldsStream(admission.status())) [[likely]] {
    return admission;
  }
  if (Classify(admission.status()) != Fault::kNoAnswer) return Fail(admission.status());
  RETURN_IF_ERROR(RetryWhileUnanswered([&] { return (admission = sink_.Admit(record)).status(); }));
  return admission;
}

absl::Status SendWindow::RetryWhileUnanswered(absl::FunctionRef<absl::Status()> call) {
  while (true) {
    const absl::Status status = call();
    if (status.ok() || HoldsStream(status)) {
      stalls_.NoteAnswer();
      return status;
    }
    if (Classify(status) != Fault::kNoAnswer) return Fail(status);
    status_.CountRetry();
    RETURN_IF_ERROR(AfterWait(/*awaits_brokers=*/true));
  }
}

absl::Status SendWindow::Send(const EncodedRecord& record, RecordTag tag) {
  const size_t size_bytes =
      WireBytes(record) + kRecordOverheadBytes + kHeaderOverheadBytes * record.headers.size();
  const bool deep = size_bytes > kLargeRecordBytes || sink_.IsFar();
  for (int waits = 0;
       !ledger_.empty() && !share_.Covers(ledger_.pending_bytes() + size_bytes, deep);) {
    if (share_.Widen(sink_.PartitionsInUse())) continue;
    // Batches may be lingering for records that cannot come. A flush returns only once all are
    // confirmed, so it is kept short until the brokers turn out to be slow.
    const bool is_early = ++waits <= kPollInterval / kShortFlush;
    RETURN_IF_ERROR(Wait(is_early ? kShortFlush : kPollInterval, /*flush=*/true));
  }
  status_.window_limit_bytes.store(share_.limit_bytes(deep), std::memory_order_relaxed);
  while (true) {
    const absl::StatusOr<bool> taken = sink_.Offer(record, ledger_.next_ticket());
    if (!taken.ok()) return Fail(taken.status());
    if (*taken) break;
    RETURN_IF_ERROR(Wait(absl::Milliseconds(2), /*flush=*/true));
  }
  Issue(record, size_bytes, tag);
  return absl::OkStatus();
}

absl::Status SendWindow::SendAlone(const EncodedRecord& record, RecordTag tag) {
  RETURN_IF_ERROR(Drain());
  RETURN_IF_ERROR(RetryWhileUnanswered([&] { return sink_.SendAlone(record); }));
  report_time_us_ = 0;
  Confirmed(Issue(record, /*size_bytes=*/0, tag));
  return absl::OkStatus();
}

Ticket SendWindow::Issue(const EncodedRecord& record, size_t size_bytes, RecordTag tag) {
  const Ticket ticket = ledger_.next_ticket();
  if (tag.kind == RecordTag::Kind::kEvent) {
    status_.event_metrics.Sent(ticket, record.topic,
                               record.key.value_or("").size() + record.value.value_or("").size());
    if (tracer_ != nullptr) tracer_->Sent(ticket);
  }
  ledger_.Issue(size_bytes, tag);
  uncommitted_ = transactional();
  if (tag.kind != RecordTag::Kind::kJournal) ++records_sent_;
  return ticket;
}

absl::Status SendWindow::Drain() {
  while (!ledger_.empty()) RETURN_IF_ERROR(Wait(kPollInterval, /*flush=*/true));
  return failure_;
}

absl::Status SendWindow::Commit() {
  RETURN_IF_ERROR(Drain());
  if (!uncommitted_) return absl::OkStatus();
  RETURN_IF_ERROR(Fail(RetryWhileUnanswered([&] { return sink_.Commit(); })));
  uncommitted_ = false;
  if (tracer_ != nullptr) tracer_->Committed();
  return absl::OkStatus();
}

absl::StatusOr<bool> SendWindow::FlushIfCaughtUp() {
  if (ledger_.empty()) return false;
  const absl::Time now = clock_.Now();
  if (std::exchange(records_flushed_, records_sent_) != records_sent_) {
    flush_until_ = now + kFlushFor;
    release_until_ = now + kReleaseFor;
  }
  if (now < release_until_ && sink_.HoldsBack()) flush_until_ = now + kFlushFor;
  if (now >= flush_until_) return false;
  RETURN_IF_ERROR(Wait(absl::Milliseconds(1), /*flush=*/true));
  return true;
}

absl::Status SendWindow::Wait(absl::Duration timeout, bool flush) {
  RETURN_IF_ERROR(failure_);
  report_time_us_ = 0;
  RETURN_IF_ERROR(Fail(sink_.Poll(timeout, flush)));
  share_.ShrinkTo(ledger_.pending_bytes());
  return AfterWait(/*awaits_brokers=*/!ledger_.empty());
}

absl::Status SendWindow::AfterWait(bool awaits_brokers) {
  const absl::Time now = clock_.Now();
  if (feed_ != nullptr && now >= next_maintenance_) {
    next_maintenance_ = now + kMaintenanceInterval;
    if (const absl::Status status = feed_->Maintain(); !status.ok()) {
      feed_ = nullptr;
      Interrupt(status).IgnoreError();
    }
  }
  if (clock_.stop_requested()) {
    stop_deadline_ = std::min(stop_deadline_, now + kStopTimeout);
    if (now >= stop_deadline_) {
      LogWarning(
          "stopping before Kafka has confirmed everything; the next run sends the rest again");
      return Fail(StopRequested());
    }
  }
  return Fail(stalls_.Check(now, awaits_brokers));
}

absl::Status SendWindow::Interruption() const {
  RETURN_IF_ERROR(failure_);
  return clock_.stop_requested() ? StopRequested() : interruption_;
}

absl::Status SendWindow::Interrupt(const absl::Status& cause) {
  interruption_.Update(cause);
  return interruption_;
}

absl::Status SendWindow::Fail(const absl::Status& status) {
  if (status.ok()) return status;
  // A refusal that gets here is of a whole batch or of one of walpost's own records. Callers must
  // not take it for a fault of the event that they have in hand.
  failure_.Update(HoldsStream(status) ? Reclassify(status, Fault::kOutage) : status);
  return failure_;
}

void SendWindow::Confirmed(Ticket ticket) {
  ledger_.Confirm(ticket);
  if (report_time_us_ == 0) report_time_us_ = clock_.WallTimeUs();
  status_.event_metrics.Confirmed(ticket, report_time_us_);
  if (tracer_ != nullptr && !transactional()) tracer_->Confirmed(ticket, report_time_us_);
  stalls_.NoteAnswer();
}

void SendWindow::Refused(Ticket ticket, const absl::Status& fault) {
  refusals_.push_back({ledger_.TagOf(ticket), fault});
}

}  // namespace walpost

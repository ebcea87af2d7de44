#include "walpost/otlp/span_exporter.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/otlp/trace_messages.h"

namespace walpost {
namespace {

constexpr size_t kBatchBytes = 512 << 10;
constexpr absl::Duration kFirstRetryPause = absl::Milliseconds(250);
constexpr absl::Duration kLongestExportPause = absl::Seconds(5);
constexpr absl::Duration kPauseAfterLostBatch = absl::Seconds(1);
constexpr absl::Duration kLastMoment = absl::Seconds(2);
constexpr absl::Duration kExportWarningInterval = absl::Minutes(1);

std::atomic<SpanExporter*> exporter_of_process = nullptr;

}  // namespace

absl::StatusOr<std::unique_ptr<SpanExporter>> SpanExporter::FromEnvironment(const Clock& clock) {
  ASSIGN_OR_RETURN(std::optional<ExportSettings> settings, ReadExportSettings(OtelVariables()));
  if (!settings) return nullptr;
  LogInfo(settings->Describe());
  return std::make_unique<SpanExporter>(*std::move(settings), clock);
}

SpanExporter* SpanExporter::OfProcess() { return exporter_of_process; }

SpanExporter::SpanExporter(ExportSettings settings, const Clock& clock)
    : settings_(std::move(settings)), clock_(clock), thread_(&SpanExporter::Loop, this) {
  CHECK(exporter_of_process.exchange(this) == nullptr);
}

SpanExporter::~SpanExporter() {
  exporter_of_process = nullptr;
  clock_.StopAt(clock_.Now() + kLastMoment);
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

uint64_t SpanExporter::RandomSeed() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

bool SpanExporter::IsFull(const Batch& batch) const {
  return batch.count >= settings_.batch_spans || batch.spans.size() >= kBatchBytes;
}

// The last quarter is kept for the spans of events that are under way, whose records name them.
void SpanExporter::NoteRoom() {
  has_room_.store(
      queued_bytes_ < kQueueBytes / 4 * 3 && counts_.queued * 4 < settings_.queue_spans * 3,
      std::memory_order_relaxed);
}

void SpanExporter::Offer(const Span& span) {
  thread_local std::string encoded;
  encoded.clear();
  AppendSpan(span, encoded);
  std::unique_lock lock(mutex_);
  if (counts_.queued >= settings_.queue_spans || queued_bytes_ + encoded.size() > kQueueBytes) {
    ++counts_.dropped[kQueueFull];
    return;
  }
  if (queue_.empty() || IsFull(queue_.back()))
    queue_.push_back({.due = clock_.Now() + settings_.batch_delay});
  Batch& batch = queue_.back();
  batch.spans += encoded;
  ++batch.count;
  ++counts_.queued;
  queued_bytes_ += encoded.size();
  if (IsFull(batch)) batch.spans.shrink_to_fit();
  const bool had_room = HasRoom();
  NoteRoom();
  const bool wakes = batch.count == 1 || IsFull(batch) || had_room != HasRoom();
  lock.unlock();
  if (wakes) wake_.notify_one();
}

void SpanExporter::CountDropped(int64_t spans) {
  const std::lock_guard lock(mutex_);
  counts_.dropped[kQueueFull] += spans;
}

SpanExporter::Counts SpanExporter::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void SpanExporter::Loop() {
  while (const std::optional<Batch> batch = AwaitBatch()) {
    const CollectorClient::Answer answer = SendWithRetries(*batch);
    Settle(*batch, answer);
    // Otherwise a wrong login or certificate would cost a handshake for each batch, at full speed.
    if (!answer.status.ok()) Rest(kPauseAfterLostBatch);
  }
}

bool SpanExporter::Rest(absl::Duration duration) {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, absl::ToChronoMicroseconds(duration), [&] { return closing_; });
}

std::optional<SpanExporter::Batch> SpanExporter::AwaitBatch() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] { return closing_ || !queue_.empty(); });
  if (queue_.empty() || clock_.stop_requested()) return std::nullopt;
  wake_.wait_for(lock, absl::ToChronoMicroseconds(queue_.front().due - clock_.Now()),
                 [&] { return closing_ || IsFull(queue_.front()) || !HasRoom(); });
  Batch batch = std::move(queue_.front());
  queue_.pop_front();
  return batch;
}

CollectorClient::Answer SpanExporter::SendWithRetries(const Batch& batch) {
  const absl::Time deadline = clock_.Now() + settings_.batch_timeout;
  Backoff backoff(clock_, kFirstRetryPause, kLongestExportPause);
  for (absl::Duration left = settings_.batch_timeout;;) {
    CollectorClient::Answer answer =
        client_.Export(batch.spans, std::min(settings_.request_timeout, left));
    if (Classify(answer.status) != Fault::kNoAnswer) return answer;
    Warn(answer.status.message());
    if (!Rest(std::min(std::max(backoff.Next(), answer.retry_after), deadline - clock_.Now())))
      return answer;
    left = absl::Floor(deadline - clock_.Now(), absl::Milliseconds(1));
    if (left <= absl::ZeroDuration()) return answer;
  }
}

void SpanExporter::Settle(const Batch& batch, const CollectorClient::Answer& answer) {
  const Fault fault = Classify(answer.status);
  const bool unanswered = fault == Fault::kNoAnswer || fault == Fault::kStop;
  const int64_t dropped =
      answer.status.ok() ? std::min(answer.rejected_spans, batch.count) : batch.count;
  std::unique_lock lock(mutex_);
  counts_.exported += batch.count - dropped;
  counts_.dropped[unanswered ? kUnreachable : kRefused] += dropped;
  counts_.queued -= batch.count;
  queued_bytes_ -= batch.spans.size();
  NoteRoom();
  const int64_t overflow = counts_.dropped[kQueueFull];
  lock.unlock();
  const bool overflowed = std::exchange(overflow_seen_, overflow) != overflow;
  if (unanswered) return;
  if (!answer.status.ok()) {
    Warn(answer.status.message());
  } else if (dropped > 0) {
    Warn(absl::StrCat(settings_.origin, " rejects some of them; its own log should say why"));
  } else if (overflowed) {
    Warn(absl::StrCat("they come faster than ", settings_.origin, " takes them; sample fewer"));
  } else if (std::exchange(warned_, false)) {
    LogInfo(settings_.origin, " takes spans again");
  }
}

void SpanExporter::Warn(absl::string_view trouble) {
  if (clock_.Now() < next_warning_) return;
  next_warning_ = clock_.Now() + kExportWarningInterval;
  warned_ = true;
  LogWarning("cannot export all spans: ", trouble, ". Events are not affected");
}

}  // namespace walpost

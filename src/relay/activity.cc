#include "walpost/relay/activity.h"

namespace walpost {

void Activity::Enter(Phase phase) {
  const std::lock_guard lock(mutex_);
  const bool gives_up = phase == Phase::kStarting || phase == Phase::kStandby;
  if (gives_up) traffic.Forget();
  // A hold outlasts the session, because a broker's refusal ends the session and will come again.
  if (gives_up || (phase == Phase::kStreaming && held_event_ && !held_event_->commit_lsn)) {
    held_event_.reset();
    view_.held.reset();
  }
  view_.phase = phase;
  view_.trouble.reset();
}

void Activity::Reconnect(std::string why) {
  const std::lock_guard lock(mutex_);
  view_.phase = Phase::kReconnecting;
  view_.trouble = {Cause::kConnection, std::move(why)};
  ++view_.failures[static_cast<size_t>(Cause::kConnection)];
  ++view_.reconnects;
}

void Activity::Stall(std::string message) {
  const std::lock_guard lock(mutex_);
  if (!view_.trouble || view_.trouble->cause != Cause::kKafkaStall)
    ++view_.failures[static_cast<size_t>(Cause::kKafkaStall)];
  view_.trouble = {Cause::kKafkaStall, std::move(message)};
}

void Activity::EndStall() {
  const std::lock_guard lock(mutex_);
  view_.trouble.reset();
}

void Activity::Hold(EventRef event, Problem problem) {
  const std::lock_guard lock(mutex_);
  if (held_event_ != event) ++view_.failures[static_cast<size_t>(problem.cause)];
  held_event_ = event;
  view_.held = std::move(problem);
}

void Activity::EndHoldAt(EventRef event) {
  // Outside a stream, references have no order. Within a transaction, its markers have none.
  if (event != *held_event_ && event.commit_lsn <= held_event_->commit_lsn) return;
  const std::lock_guard lock(mutex_);
  held_event_.reset();
  view_.held.reset();
  traffic.Forget();
}

void Activity::CountFailure(Cause cause) {
  const std::lock_guard lock(mutex_);
  ++view_.failures[static_cast<size_t>(cause)];
}

void Activity::CountRetry() {
  const std::lock_guard lock(mutex_);
  ++view_.retries;
}

void Activity::CountDeadLetter() {
  const std::lock_guard lock(mutex_);
  ++view_.dead_letters;
}

void Activity::Report(const SnapshotProgress& progress) {
  const std::lock_guard lock(mutex_);
  view_.snapshot = progress;
}

void Activity::ReportSnapshotRows(const std::string& table, int64_t rows) {
  const std::lock_guard lock(mutex_);
  view_.snapshot_rows[table] = rows;
}

void Activity::Report(const Backlog& backlog) {
  const std::lock_guard lock(mutex_);
  view_.backlog = backlog;
}

Activity::View Activity::view() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

}  // namespace walpost

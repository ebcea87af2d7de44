#include "walpost/engine/connector_status.h"

#include <algorithm>

namespace walpost {

void ConnectorStatus::Backlog::Add(int64_t more_rows, int64_t their_oldest_us) {
  rows += more_rows;
  if (their_oldest_us != 0 && (oldest_us == 0 || their_oldest_us < oldest_us))
    oldest_us = their_oldest_us;
}

void ConnectorStatus::Backlog::Schedule(absl::Time started, absl::Time finished) {
  constexpr int kPausePerCost = 20;
  next_count = started + std::max(absl::Seconds(1), kPausePerCost * (finished - started));
}

void ConnectorStatus::Enter(ConnectorState state) {
  const std::lock_guard lock(mutex_);
  const bool gives_up = state == ConnectorState::kStarting || state == ConnectorState::kStandby;
  if (gives_up) event_metrics.Forget();
  // A hold outlasts the session, because a broker's refusal ends the session and will come again.
  if (gives_up ||
      (state == ConnectorState::kStreaming && held_event_ && !held_event_->commit_lsn)) {
    held_event_.reset();
    view_.held.reset();
  }
  view_.state = state;
  view_.trouble.reset();
}

void ConnectorStatus::Reconnect(std::string why) {
  const std::lock_guard lock(mutex_);
  view_.state = ConnectorState::kReconnecting;
  view_.trouble = {Cause::kConnection, std::move(why)};
  ++view_.failures[static_cast<size_t>(Cause::kConnection)];
  ++view_.reconnects;
}

void ConnectorStatus::Stall(absl::Time since, std::string message) {
  const std::lock_guard lock(mutex_);
  if (!view_.trouble || view_.trouble->cause != Cause::kKafkaStall)
    ++view_.failures[static_cast<size_t>(Cause::kKafkaStall)];
  view_.trouble = {.cause = Cause::kKafkaStall, .message = std::move(message), .since = since};
}

void ConnectorStatus::AwaitRegistry(std::string why) {
  const std::lock_guard lock(mutex_);
  if (!view_.trouble) ++view_.failures[static_cast<size_t>(Cause::kConnection)];
  view_.trouble = {Cause::kConnection, std::move(why)};
}

void ConnectorStatus::EndStall() {
  const std::lock_guard lock(mutex_);
  view_.trouble.reset();
}

void ConnectorStatus::Hold(EventRef event, Problem problem) {
  const std::lock_guard lock(mutex_);
  if (held_event_ != event) ++view_.failures[static_cast<size_t>(problem.cause)];
  held_event_ = event;
  view_.held = std::move(problem);
}

void ConnectorStatus::EndHoldAt(EventRef event) {
  // Outside a stream, references have no order. Within a transaction, its markers have none.
  if (event != *held_event_ && event.commit_lsn <= held_event_->commit_lsn) return;
  const std::lock_guard lock(mutex_);
  held_event_.reset();
  view_.held.reset();
  event_metrics.Forget();
}

void ConnectorStatus::CountFailure(Cause cause) {
  const std::lock_guard lock(mutex_);
  ++view_.failures[static_cast<size_t>(cause)];
}

void ConnectorStatus::CountRetry() {
  const std::lock_guard lock(mutex_);
  ++view_.retries;
}

void ConnectorStatus::CountDeadLetter() {
  const std::lock_guard lock(mutex_);
  ++view_.dead_letters;
}

void ConnectorStatus::Report(const SnapshotProgress& progress) {
  const std::lock_guard lock(mutex_);
  view_.snapshot = progress;
}

void ConnectorStatus::ReportSnapshotRows(const std::string& table, int64_t rows) {
  const std::lock_guard lock(mutex_);
  view_.snapshot_rows[table] = rows;
}

void ConnectorStatus::Report(const Backlog& backlog) {
  const std::lock_guard lock(mutex_);
  view_.backlog = backlog;
}

ConnectorStatus::View ConnectorStatus::view() const {
  const std::lock_guard lock(mutex_);
  View now = view_;
  now.window_limit_bytes = window_limit_bytes;
  return now;
}

}  // namespace walpost

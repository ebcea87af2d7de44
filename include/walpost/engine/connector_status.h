// What a connector is doing, for metrics, health and the status page. The relay's thread reports,
// and any thread may read. It outlives sessions and restarts.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "walpost/engine/event_metrics.h"
#include "walpost/engine/send_budget.h"
#include "walpost/model/connector_state.h"
#include "walpost/position/event_ref.h"

namespace walpost {

struct TableIdentity;

enum class Cause {
  kBadEvent,    // An event cannot be routed or converted, or Kafka refuses it.
  kTopic,       // Its topic is missing or forbidden.
  kKafkaStall,  // The brokers confirm nothing.
  kConnection,  // A server cannot be reached, or has dropped the connection.
};
inline constexpr size_t kCauses = 4;

struct Problem {
  Cause cause;
  std::string message;        // Holds no secret and no payload.
  std::string event_id;       // Of a held event.
  bool needs_answer = false;  // It waits for `walpost decide`, and cannot be skipped.
  // Of a stall, whose message is only what the client knows of the brokers, and may be empty.
  absl::Time since;
};

class ConnectorStatus {
 public:
  struct SnapshotProgress {
    enum class Outcome { kNone, kRunning, kPaused, kCompleted, kAborted };

    Outcome outcome = Outcome::kNone;
    int64_t tables = 0;
    int64_t tables_done = 0;
    int64_t rows = 0;
    int64_t estimated_rows = 0;
    int64_t start_us = 0;  // Since 1970.
    int64_t latest_us = 0;
  };

  // The rows of a polled table that are not yet published.
  struct Backlog {
    // How late the next count may be before this one no longer stands for the present.
    static constexpr absl::Duration kGrace = absl::Seconds(6);

    void Add(int64_t more_rows, int64_t their_oldest_us);
    // Sets `next_count`, so that counting takes a small share of the database's time.
    void Schedule(absl::Time started, absl::Time finished);
    bool IsCurrent(absl::Time now) const { return now - kGrace <= next_count; }

    int64_t rows = 0;
    int64_t oldest_us = 0;  // Since 1970; zero if there is none, or the table does not say.
    absl::Time next_count;
    std::shared_ptr<const std::vector<TableIdentity>> tables;  // Those that were counted.
  };

  struct View {
    ConnectorState state = ConnectorState::kStarting;
    std::optional<Problem> held;
    std::optional<Problem> trouble;
    std::array<int64_t, kCauses> failures = {};
    int64_t retries = 0;
    int64_t reconnects = 0;
    int64_t dead_letters = 0;
    size_t window_limit_bytes = SendBudget::kLargestShareBytes;
    SnapshotProgress snapshot;
    std::map<std::string, int64_t> snapshot_rows;  // By table.
    std::optional<Backlog> backlog;
  };

  // Ends the trouble, if any.
  void Enter(ConnectorState state);
  // The session has failed, and another will follow.
  void Reconnect(std::string why);
  // Repeat it to update the message.
  void Stall(absl::Time since, std::string message);
  void EndStall();
  // The session lives, but waits for a schema registry. EndStall() ends that too.
  void AwaitRegistry(std::string why);

  void Hold(EventRef event, Problem problem);
  // Call for each delivered event. The hold ends with the event itself or a later one.
  void Pass(EventRef event) {
    if (held_event_) [[unlikely]] {
      EndHoldAt(event);
    }
  }
  void CountFailure(Cause cause);
  void CountRetry();
  void CountDeadLetter();

  void Report(const SnapshotProgress& progress);
  void ReportSnapshotRows(const std::string& table, int64_t rows);
  void Report(const Backlog& backlog);

  View view() const;

  EventMetrics event_metrics;
  // What unconfirmed records might take when the last one was sent.
  std::atomic<size_t> window_limit_bytes = SendBudget::kLargestShareBytes;

 private:
  void EndHoldAt(EventRef event);

  std::optional<EventRef> held_event_;
  mutable std::mutex mutex_;
  View view_;
};

}  // namespace walpost

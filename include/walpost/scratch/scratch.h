// The table, slot and topics that `walpost drill` and `walpost bench` share, with their relay.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walpost/base/unstopped_clock.h"
#include "walpost/ops/recovery.h"
#include "walpost/scratch/background.h"
#include "walpost/scratch/plan.h"
#include "walpost/scratch/removal.h"

namespace walpost {

struct TimelineEntry {
  absl::Duration since_start;
  int64_t time_us = 0;  // Since 1970.
  std::string text;     // Holds no secret.
};
// Shows a line of the timeline as it happens.
using ShowEntry = std::function<void(const TimelineEntry&)>;

// One thread, apart from the const methods. Whoever calls Create() must call Remove().
class ScratchRun {
 public:
  ScratchRun(Connector& given, ScratchPlan plan, ShowEntry show);

  // Afterwards the relay runs, and event 0 has been written, delivered and read back.
  absl::Status Create(int keys);
  Removal Remove();

  void StartRelay();
  // Returns what it ended with.
  absl::Status StopRelay();
  bool relay_has_ended() const { return relay_ && relay_->ended(); }
  const ConnectorStatus& status() const { return *status_; }
  // Kafka has confirmed these to any of the relays so far.
  int64_t confirmed_events() const { return status_->event_metrics.size_bytes().count(); }
  // Fails if the relay has ended, or waits for a person.
  absl::Status CheckRelay();
  // Resumes at a fork where that is offered, and otherwise gives up what is in the gap.
  absl::StatusOr<Remedy> CrossGap();

  // Waits for `done` while the relay is well and no stop is requested.
  absl::Status Await(absl::string_view what, absl::FunctionRef<bool()> done);
  // Visits the number of each event from `offsets` to the topic's end, or -1 for any other record.
  absl::Status ReadBack(std::vector<int64_t>& offsets, int keys,
                        absl::FunctionRef<void(int64_t)> visit);

  void Note(std::string text);
  const std::vector<TimelineEntry>& timeline() const { return timeline_; }
  absl::Time start() const { return start_; }

  const ScratchPlan& plan() const { return plan_; }
  const Settings& settings() const { return settings_; }
  KafkaSink& sink() const { return *sink_; }
  int partitions() const { return partitions_; }
  // It never asks for a stop. Whether the user has is interrupted().
  const Clock& clock() const { return clock_; }
  bool interrupted() const { return clock_.interrupted(); }

 private:
  absl::Status CreateTopics();
  absl::StatusOr<std::unique_ptr<Connector>> NewConnector(const Clock& clock) const;

  Connector& given_;
  const ScratchPlan plan_;
  const ShowEntry show_;
  const UnstoppedClock clock_;
  const absl::Time start_;
  std::vector<TimelineEntry> timeline_;
  Settings settings_;
  std::unique_ptr<KafkaSink> sink_;
  std::optional<Connection> session_;  // It tells `--cleanup` that this run is alive.
  std::vector<std::string> topics_;    // Those that may exist.
  int partitions_ = 0;
  std::shared_ptr<ConnectorStatus> status_ = std::make_shared<ConnectorStatus>();
  std::unique_ptr<Background> relay_;
};

}  // namespace walpost

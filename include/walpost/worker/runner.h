#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "walpost/base/backoff.h"
#include "walpost/base/stoppable_clock.h"
#include "walpost/monitor/active_topics.h"
#include "walpost/monitor/connector_metrics.h"
#include "walpost/monitor/lag_monitor.h"
#include "walpost/monitor/slot_alarm.h"
#include "walpost/worker/backlog_watcher.h"
#include "walpost/worker/connector_config.h"
#include "walpost/worker/handover_check.h"

namespace walpost {

// One connector on a thread of its own, which can be paused and started again. While its relay does
// not run, the thread waits for a failure to pass or a pause to end. Any thread may call.
class Runner {
 public:
  struct Supervision {
    // Called on the runner's thread each time the relay ends.
    std::function<void()> ended;
    // An error if another connector has the same slot or position topic.
    std::function<absl::Status(const ConnectorConfig::Summary&)> find_conflict;
    bool retries = true;
  };

  // With no `name`, Prepare() takes the config's. With a `fault`, it always fails with that.
  Runner(std::string name, ConfigSources sources, const Clock& process, absl::Status fault = {});
  ~Runner() { Finish(/*for_good=*/false); }

  // Loads the config ahead of Start(), to find its faults. Only before the runner is shared.
  absl::Status Prepare();
  // Whether the prepared config's database lets it in.
  absl::Status Probe() { return connector_->Probe(); }
  void Start(TargetState target, Supervision supervision);

  // These may wait for the servers, but not for the relay. health() shows when they have taken
  // effect. After an error, all is as it was.
  absl::Status SetTargetState(TargetState target);
  // Starts the relay again if the files have changed, or if it has failed. Returns whether they
  // have.
  absl::StatusOr<bool> Reload();
  // The same, but it starts the relay again in any case.
  absl::Status Restart();
  // Whether `next` is fit to take this connector's place. See CheckSuccessor().
  absl::Status JudgeSuccessor(Connector& next) const;
  // An error if `next` would pass what this connector has yet to deliver.
  absl::Status CheckHandsOverTo(const Successor& next) const;

  // Stops the relay and waits. Only a stop `for_good` honours slot.drop.on.stop. One caller at a
  // time.
  void Finish(bool for_good);
  // Once a second, from one thread.
  void Observe();

  const std::string& name() const { return name_; }
  const ConnectorConfig& config() const { return config_; }
  ConnectorConfig& config() { return config_; }
  const LagMonitor& lag() const { return lag_; }
  ActiveTopics& topics() { return topics_; }
  TargetState target() const;
  // How the relay ended, unless it runs or is about to.
  std::optional<absl::Status> outcome() const;
  Health health() const;
  ConnectorReading Read() const;

 private:
  // runner.cc
  void Loop();
  absl::StatusOr<bool> Renew(const Clock& clock);
  absl::Status PrepareWhenStoresAnswer();
  absl::Status RunOnce(TargetState target, bool is_retry);
  void Conclude(const absl::Status& outcome);
  void Interrupt(bool for_good);

  // runner_waits.cc
  void AwaitRetry(const absl::Status& failure);
  bool GapRemains();
  bool IsAtGap() const;
  void AwaitResume(TargetState target);
  absl::Status StoreOrder();
  absl::Status StoreResume();

  std::string name_;
  ConnectorConfig config_;
  const Clock& process_;
  StoppableClock clock_;
  const std::shared_ptr<ConnectorStatus> status_ = std::make_shared<ConnectorStatus>();
  const int64_t counting_since_us_ = clock_.WallTimeUs();
  LagMonitor lag_;
  SlotAlarm alarm_;                        // Observe()'s alone,
  std::optional<BacklogWatcher> backlog_;  // and so is this.
  ActiveTopics topics_{status_->event_metrics};
  // The thread's, once that runs.
  std::unique_ptr<Connector> connector_;
  Backoff retry_pauses_;
  bool has_started_ = false;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Supervision supervision_;  // Constant once the thread runs.
  TargetState target_ = TargetState::kRunning;
  // Whether a pause is kept in the position topic. A registered connector's is in its saved file.
  bool shares_pause_;
  bool target_unstored_ = false;  // The position topic is yet to be told of `target_`.
  bool due_ = true;               // The thread has an order to take up.
  bool finishing_ = false;
  std::optional<absl::Status> outcome_;
  // The last failure. It stands, also during a retry, until the relay gets further than starting.
  std::optional<absl::Status> failure_;
  int silent_seconds_ = 0;
  std::thread thread_;
};

}  // namespace walpost
